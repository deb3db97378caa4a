// Runs a kernel without the GIL, yet lets Python's signal handlers run.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

#include "interrupt.h"

namespace metapath {

class ReleasedGil final : public Interrupter {
 public:
  // Python ends a daemon thread that asks for the GIL during shutdown, by an
  // unwinding that would abort the process. It waits here instead.
  void restore() noexcept {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

  bool is_requested() override {
    restore();
    const bool has_raised = PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
    return has_raised;
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <typename Body>
void without_gil(const Body& body) {
  ReleasedGil gil;
  std::exception_ptr error;
  try {
    const Obeying obeying(&gil);
    body();
  } catch (...) {
    error = std::current_exception();
  }
  gil.restore();
  if (gil.has_stopped()) throw pybind11::error_already_set();
  if (error) std::rethrow_exception(error);
}

}  // namespace metapath
