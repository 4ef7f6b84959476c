#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace lightkern::bindings {

// Lets other Python threads run for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ~ReleasedGil() { retake(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // Runs Python's signal handlers. Only the thread that made this object may call it.
  bool signal_handler_raised() {
    retake();
    const bool raised = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    return raised;
  }

 private:
  // Once the interpreter is exiting, Python before 3.14 ends a daemon thread that asks for the GIL by
  // unwinding its stack, which aborts the process at the first noexcept frame. So the thread waits here for
  // the process to end, as it does in later Pythons.
  void retake() noexcept {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* thread_;
};

}  // namespace lightkern::bindings
