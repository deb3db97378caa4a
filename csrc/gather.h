// Copies chosen rows of a matrix, of any type.
#pragma once

#include <cstdint>
#include <span>

namespace metapath {

// The ids must be those of rows of `matrix`.
void gather_rows(const uint8_t* matrix, int64_t row_bytes, std::span<const int64_t> ids,
                 uint8_t* out, int num_threads);

}  // namespace metapath
