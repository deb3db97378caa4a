// The one OpenMP loop that all kernels share. The thread count is always
// explicit, so the process-wide setting that torch relies on is left alone.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

#include "interrupt.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace metapath {

#ifdef _OPENMP
constexpr bool kHasOpenMP = true;
inline int thread_id() { return omp_get_thread_num(); }
#else
constexpr bool kHasOpenMP = false;
inline int thread_id() { return 0; }
#endif

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Calls `body(task, thread)` for each task, with `thread < num_threads`.
//
// A thread works through its own share of the tasks and then helps with the
// others, since hubs make tasks uneven. Successive loops thus give it mostly
// the same tasks, whose data are still in its cache.
//
// An exception cannot leave a parallel region, so the first one cancels the
// tasks not yet begun and is thrown again outside.
template <typename Body>
void parallel_for(int64_t num_tasks, int num_threads, const Body& body) {
  if (num_threads == 1 || num_tasks <= 1) {
    for (int64_t task = 0; task < num_tasks; ++task) {
      if (task > 0) poll_interrupt();
      body(task, 0);
    }
    return;
  }
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };
  std::vector<Share> shares(num_threads);
  std::atomic<bool> failed = false;
  std::atomic<int> num_busy = 0;
  std::exception_ptr error;
  Interrupter* const interrupter = Obeying::current;
#pragma omp parallel num_threads(num_threads)
  try {
    const Obeying obeying(interrupter);
    const int thread = thread_id();
    ++num_busy;
    for (int step = 0; step < num_threads; ++step) {
      const int share = (thread + step) % num_threads;
      const int64_t begin = num_tasks * share / num_threads;
      const int64_t end = num_tasks * (share + 1) / num_threads;
      while (!failed) {
        const int64_t task = begin + shares[share].taken++;
        if (task >= end) break;
        body(task, thread);
        poll_interrupt();
      }
    }
    --num_busy;
    while (thread == 0 && num_busy > 0 && !failed) {  // It alone can hear Ctrl-C.
      poll_interrupt();
      std::this_thread::yield();
    }
  } catch (...) {
    if (!failed.exchange(true)) error = std::current_exception();
  }
  if (error) std::rethrow_exception(error);
}

// Cuts [0, size) into runs of `grain` and calls `body(begin, end)` for each.
template <typename Body>
void parallel_ranges(int64_t size, int64_t grain, int num_threads, const Body& body) {
  parallel_for(ceil_div(size, grain), num_threads, [&](int64_t task, int) {
    body(task * grain, std::min(size, (task + 1) * grain));
  });
}

// The same on one thread, in runs between which it may be interrupted.
template <typename Body>
void in_slices(int64_t size, const Body& body, int64_t steps_per_item = 1) {
  if (size * steps_per_item <= kStepsPerPoll) return body(0, size);
  parallel_ranges(size, ceil_div(kStepsPerPoll, steps_per_item),
                  /*num_threads=*/1, body);
}

}  // namespace metapath
