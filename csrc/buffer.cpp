#include "buffer.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

namespace metapath {
namespace {

constexpr size_t kCacheLine = 64;
// From this size on, malloc may hand freed pages back to the kernel.
constexpr size_t kMinCachedBytes = size_t{128} << 10;
// Idle blocks up to the first size stay ours, within the first total. Larger
// ones are the kernel's to take if it runs short, and have the second.
constexpr size_t kMaxHeldBlock = size_t{256} << 20;
constexpr size_t kMaxHeldBytes = size_t{512} << 20;
constexpr size_t kMaxLentBytes = size_t{2} << 30;
// From this size on, a block of half or twice the size beats a new one.
constexpr size_t kMinSubstitutedBytes = size_t{16} << 20;
// Huge pages also back up to 2 MiB of a block's unused end, which would double
// the memory of thousands of small results. So only this many blocks ask for them.
constexpr int kMaxHugeBlocks = 128;

struct Block {
  void* data;
  size_t bytes;
  std::thread::id user;

  bool is_lent() const { return bytes > kMaxHeldBlock; }
};

// Maps `bytes`, and keeps the pages of a smaller block if it can.
void* map(size_t bytes, const Block& smaller, [[maybe_unused]] bool is_huge) {
  void* data = MAP_FAILED;
#ifdef __linux__
  if (smaller.data) data = mremap(smaller.data, smaller.bytes, bytes, MREMAP_MAYMOVE);
#endif
  if (data != MAP_FAILED) return data;
  if (smaller.data) munmap(smaller.data, smaller.bytes);
  data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
              /*fd=*/-1, /*offset=*/0);
  if (data == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return data;
}

class BlockCache {
 public:
  // Returns a block of at least `bytes`, a power of two.
  Block take(size_t bytes, std::thread::id user) {
    Block block = take_idle(bytes, user);
    if (block.bytes < bytes) {
      const bool is_huge = num_taken_ < kMaxHugeBlocks || bytes > kMaxHeldBlock;
      block = {map(bytes, block, is_huge), bytes, user};
    }
    ++num_taken_;
    return block;
  }

  void give(const Block& block) {
    --num_taken_;
    const bool is_lent = block.is_lent();
    if (is_lent) madvise(block.data, block.bytes, MADV_FREE);
    const std::lock_guard lock(mutex_);
    idle_.push_back(block);
    idle_bytes_[is_lent] += block.bytes;
    while (idle_bytes_[is_lent] > (is_lent ? kMaxLentBytes : kMaxHeldBytes)) {
      const Block oldest = remove(std::ranges::find(idle_, is_lent, &Block::is_lent));
      munmap(oldest.data, oldest.bytes);
    }
  }

 private:
  Block take_idle(size_t bytes, std::thread::id user) {
    const auto fitness = [=](const Block& block) {
      // A block that this thread used last may still be in its cache.
      if (block.bytes == bytes) return block.user == user ? 4 : 3;
      if (std::min(block.bytes, bytes) < kMinSubstitutedBytes) return 0;
      return block.bytes == 2 * bytes ? 2 : int{2 * block.bytes == bytes};
    };
    const std::lock_guard lock(mutex_);
    const auto best =
        std::ranges::max_element(idle_.rbegin(), idle_.rend(), {}, fitness);
    if (best == idle_.rend() || fitness(*best) == 0) return {};
    return remove(std::prev(best.base()));
  }

  Block remove(std::vector<Block>::iterator position) {
    const Block block = *position;
    idle_.erase(position);
    idle_bytes_[block.is_lent()] -= block.bytes;
    return block;
  }

  static inline std::mutex mutex_;
  // Without this, a child forked while another thread holds the lock hangs.
  static inline const int fork_handlers_ = pthread_atfork(
      [] { mutex_.lock(); }, [] { mutex_.unlock(); }, [] { mutex_.unlock(); });
  std::vector<Block> idle_;    // The oldest first.
  size_t idle_bytes_[2] = {};  // Held, and lent.
  std::atomic<int> num_taken_ = 0;
};

// Never destroyed: tensors may outlive static destructors.
BlockCache& cache = *new BlockCache;

}  // namespace

// Powers of two let batches of slightly different sizes share blocks. Small
// pages that are never touched cost nothing.
Buffer::Buffer(size_t bytes)
    : capacity_(std::bit_ceil(bytes)), user_(std::this_thread::get_id()) {
  if (kAllocateExactly) {
    data_ = small_ = operator new(capacity_ = bytes);
    return;
  }
  if (capacity_ >= kMinCachedBytes) {
    const Block block = cache.take(capacity_, user_);
    data_ = block.data;
    capacity_ = block.bytes;
    return;
  }
  // An aligned `new` takes several times as long.
  size_t room = capacity_ + kCacheLine;
  data_ = small_ = operator new(room);
  std::align(kCacheLine, capacity_, data_, room);
}

void Buffer::release() {
  if (small_) {
    operator delete(small_);
  } else {
    cache.give({data_, capacity_, user_});
  }
}

}  // namespace metapath
