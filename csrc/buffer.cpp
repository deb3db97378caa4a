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
// Idle bytes beyond the first limit are the kernel's to take if it runs short.
constexpr size_t kMaxHeldBytes = size_t{512} << 20;
constexpr size_t kMaxCacheBytes = size_t{4} << 30;

class BlockCache {
 public:
  // Never destroyed: tensors may outlive static destructors.
  static BlockCache& get() { return *instance_; }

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
    if (bytes > kMaxCacheBytes) {
      munmap(data, bytes);
      return;
    }
    const std::lock_guard lock(mutex_);
    idle_.push_front({data, bytes, user, /*is_held=*/true});
    idle_bytes_ += bytes;
    held_bytes_ += bytes;
    for (auto old = idle_.rbegin(); held_bytes_ > kMaxHeldBytes; ++old) {
      if (!std::exchange(old->is_held, false)) continue;
      madvise(old->data, old->bytes, MADV_FREE);
      held_bytes_ -= old->bytes;
    }
    while (idle_bytes_ > kMaxCacheBytes) {
      const Block oldest = remove(std::prev(idle_.end()));
      munmap(oldest.data, oldest.bytes);
    }
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
    std::thread::id user;
    bool is_held;
  };

  // Without this, a child forked while another thread holds the lock hangs.
  BlockCache() {
    const auto unlock = [] { get().mutex_.unlock(); };
    pthread_atfork([] { get().mutex_.lock(); }, unlock, unlock);
  }

  Block remove(std::list<Block>::iterator position) {
    const Block block = *position;
    idle_.erase(position);
    idle_bytes_ -= block.bytes;
    held_bytes_ -= block.is_held ? block.bytes : 0;
    return block;
  }

  static BlockCache* const instance_;
  std::mutex mutex_;
  std::list<Block> idle_;  // Most recently used first.
  size_t idle_bytes_ = 0, held_bytes_ = 0;
};

BlockCache* const BlockCache::instance_ = new BlockCache;

}  // namespace

// Powers of two let batches of slightly different sizes share blocks. Pages
// that are never touched cost nothing.
Buffer::Buffer(size_t bytes)
    : capacity_(std::bit_ceil(bytes)), user_(std::this_thread::get_id()) {
  if (capacity_ >= kMinCachedBytes) {
    data_ = BlockCache::get().take(capacity_, user_);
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
    BlockCache::get().give(data_, capacity_, user_);
  }
}

}  // namespace metapath
