#include "buffer.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <list>
#include <memory>
#include <mutex>
#include <new>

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

class BlockCache {
 public:
  // Never destroyed: tensors may outlive static destructors.
  static BlockCache& get(size_t bytes) {
    return bytes <= kMaxHeldBlock ? *held_ : *lent_;
  }

  void* take(size_t bytes, std::thread::id user) {
    {
      const std::lock_guard lock(mutex_);
      // A block that this thread used last may still be in its cache.
      auto found = std::ranges::find_if(idle_, [&](const Block& block) {
        return block.bytes == bytes && block.user == user;
      });
      if (found == idle_.end())
        found = std::ranges::find(idle_, bytes, &Block::bytes);
      if (found != idle_.end()) return remove(found).data;
    }
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, /*fd=*/-1, /*offset=*/0);
    if (data == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
  }

  void give(void* data, size_t bytes, std::thread::id user) {
    if (bytes > kMaxHeldBlock) madvise(data, bytes, MADV_FREE);
    const std::lock_guard lock(mutex_);
    idle_.push_front({data, bytes, user});
    idle_bytes_ += bytes;
    while (idle_bytes_ > limit_) {
      const Block oldest = remove(std::prev(idle_.end()));
      munmap(oldest.data, oldest.bytes);
    }
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
    std::thread::id user;
  };

  explicit BlockCache(size_t limit) : limit_(limit) {}

  Block remove(std::list<Block>::iterator position) {
    const Block block = *position;
    idle_.erase(position);
    idle_bytes_ -= block.bytes;
    return block;
  }

  static BlockCache *const held_, *const lent_;
  static inline std::mutex mutex_;
  // Without this, a child forked while another thread holds the lock hangs.
  static inline const int fork_handlers_ = pthread_atfork(
      [] { mutex_.lock(); }, [] { mutex_.unlock(); }, [] { mutex_.unlock(); });
  const size_t limit_;
  std::list<Block> idle_;  // Most recently used first.
  size_t idle_bytes_ = 0;
};

BlockCache* const BlockCache::held_ = new BlockCache(kMaxHeldBytes);
BlockCache* const BlockCache::lent_ = new BlockCache(kMaxLentBytes);

}  // namespace

// Powers of two let batches of slightly different sizes share blocks. Pages
// that are never touched cost nothing.
Buffer::Buffer(size_t bytes)
    : capacity_(std::bit_ceil(bytes)), user_(std::this_thread::get_id()) {
  if (capacity_ >= kMinCachedBytes) {
    data_ = BlockCache::get(capacity_).take(capacity_, user_);
    return;
  }
  // An aligned `new` takes several times as long.
  size_t room = capacity_ + kCacheLine;
  data_ = small_ = operator new(room);
  std::align(kCacheLine, capacity_, data_, room);
}

Buffer::~Buffer() {
  if (capacity_ < kMinCachedBytes) {
    operator delete(small_);
  } else {
    BlockCache::get(capacity_).give(data_, capacity_, user_);
  }
}

}  // namespace metapath
