// Lets Ctrl-C stop a long call. Kernels call `poll_interrupt` between steps
// that take a fraction of a second, and the caller's thread asks from time to
// time.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

namespace metapath {

struct Interrupted {};

class Interrupter {
 public:
  virtual bool is_requested() = 0;  // Called only on the thread that made it.

  void poll() {
    if (std::this_thread::get_id() == caller_ && !has_stopped_) {
      const Clock::time_point now = Clock::now();
      if (last_ == Clock::time_point{}) last_ = now;
      if (now - last_ > kInterval) {
        has_stopped_ = is_requested();
        last_ = Clock::now();
      }
    }
    if (has_stopped_) throw Interrupted{};
  }

  bool has_stopped() const { return has_stopped_; }

 private:
  using Clock = std::chrono::steady_clock;
  // Asking may wait 5 ms for the GIL.
  static constexpr std::chrono::milliseconds kInterval{100};

  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_;
  std::atomic<bool> has_stopped_ = false;
};

// Has this thread obey an Interrupter, or none, while it lives.
class Obeying {
 public:
  explicit Obeying(Interrupter* own) : outer_(std::exchange(current, own)) {}
  Obeying(const Obeying&) = delete;
  ~Obeying() { current = outer_; }

  static inline thread_local Interrupter* current = nullptr;

 private:
  Interrupter* outer_;
};

// Throws Interrupted if the call is to stop.
inline void poll_interrupt() {
  if (Obeying::current) Obeying::current->poll();
}

// So many simple steps take a few milliseconds.
constexpr int64_t kStepsPerPoll = 1 << 20;

// Polls whenever that many have been counted.
class Pacer {
 public:
  void count(int64_t steps) {
    if ((steps_ += steps) < kStepsPerPoll) return;
    steps_ = 0;
    poll_interrupt();
  }

 private:
  int64_t steps_ = 0;
};

}  // namespace metapath
