#include "time_span.h"

namespace metapath {

void TimeFilter::narrow(const Hop& hop, const int64_t* time,
                        std::span<const int32_t> ptr, int64_t* bounds, Budget& budget) {
  Search* const first = searches_.reset(2 * int64_t{ptr.back()}, budget);
  Search* search = first;
  for (size_t r = 0; r + 1 < ptr.size(); ++r) {
    int64_t too_early;
    const bool has_start =
        hop.window >= 0 &&
        !__builtin_sub_overflow(time[r], uint64_t{1} + hop.window, &too_early);
    for (int64_t p = ptr[r]; p < ptr[r + 1]; ++p) {
      int64_t *begin = bounds + 2 * p, *end = begin + 1;
      const int64_t size = *end - *begin;
      if (size == 0) continue;
      __builtin_prefetch(hop.csr.time + *begin + size / 2);
      *end = *begin;
      *search++ = {end, size, time[r]};
      if (has_start) *search++ = {begin, size, too_early};
    }
  }
  run(hop.csr.time, {first, search});
}

void TimeFilter::run(const int64_t* times, std::span<Search> searches) {
  while (!searches.empty()) {
    size_t num_open = 0;
    for (Search search : searches) {
      const int64_t half = search.size / 2;
      const int64_t is_past = times[*search.at + half] <= search.time;
      *search.at += (half + 1) & -is_past;
      search.size = (search.size - is_past) / 2;
      __builtin_prefetch(times + *search.at + search.size / 2);
      searches[num_open] = search;
      num_open += search.size > 0;
    }
    searches = searches.first(num_open);
  }
}

}  // namespace metapath
