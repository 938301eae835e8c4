#include "onnx_opt/python/support.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt::python {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

PyObject* error_type = nullptr;
uint64_t main_thread = 0;
// Daemon threads must be out of our code, and never ask for the GIL, once Python shuts down.
std::atomic<bool> is_exiting = false;
std::atomic<int> jobs_without_gil = 0;

bool IsMainThread() { return PyThread_get_thread_ident() == main_thread; }
bool MustPark() { return is_exiting && !IsMainThread(); }

void StopOtherThreads() {
  is_exiting = true;
  const nb::gil_scoped_release release;
  for (const auto deadline = Clock::now() + 5s; jobs_without_gil > 0 && Clock::now() < deadline;) {
    std::this_thread::sleep_for(1ms);
  }
}

class Job {
 public:
  Job() : outer_(std::exchange(innermost, this)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { innermost = outer_; }

  void Run(absl::FunctionRef<absl::Status()> work) noexcept {
    try {
      const InterruptScope scope([this] { return Poll(); });
      status_ = work();
    } catch (...) {
      Catch();
    }
  }

  void Catch() {
    if (!exception_) exception_ = std::current_exception();
  }

  absl::Status Verdict() const {
    return exception_ || MustPark() ? absl::CancelledError("interrupted") : absl::OkStatus();
  }

  void RaiseIfFailed() const {
    if (exception_) std::rethrow_exception(exception_);
    Ok(status_);
  }

  static inline thread_local Job* innermost = nullptr;

 private:
  absl::Status Poll() {
    if (!IsMainThread() || Clock::now() < next_poll_) return Verdict();
    next_poll_ = Clock::now() + 50ms;
    return CallPython([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

  Job* outer_;
  Clock::time_point next_poll_ = Clock::now() + 50ms;
  std::exception_ptr exception_;
  absl::Status status_;
};

}  // namespace

void RaiseWrongType(nb::handle object, const char* wanted) {
  throw nb::type_error(
      absl::StrCat("expected ", wanted, ", not ", nb::inst_name(object).c_str()).c_str());
}

void Raise(const absl::Status& status) {
  PyErr_SetObject(absl::IsNotFound(status) ? PyExc_FileNotFoundError : error_type,
                  nb::cast(std::string(status.message())).ptr());
  throw nb::python_error();
}

void WithoutGil(absl::FunctionRef<absl::Status()> work) {
  Job job;
  ++jobs_without_gil;
  PyThreadState* thread = PyEval_SaveThread();
  if (!MustPark()) job.Run(work);
  if (MustPark()) {
    --jobs_without_gil;
    while (true) pause();
  }
  PyEval_RestoreThread(thread);
  --jobs_without_gil;
  job.RaiseIfFailed();
}

void WithGil(absl::FunctionRef<absl::Status()> work) {
  Job job;
  job.Run(work);
  job.RaiseIfFailed();
}

absl::Status CallPython(absl::FunctionRef<void()> callback) {
  Job* job = Job::innermost;
  if (!job) return Unsupported("Python code cannot be called from here");
  RETURN_IF_ERROR(job->Verdict());
  const nb::gil_scoped_acquire gil;
  try {
    callback();
  } catch (const std::exception&) {
    job->Catch();
  }
  return job->Verdict();
}

void BindSupport(nb::module_& module) {
  error_type = PyErr_NewExceptionWithDoc("onnx_opt._core.Error",
                                         "A bad model, bad data, or an edit that is not allowed.",
                                         PyExc_ValueError, nullptr);
  module.attr("Error") = nb::handle(error_type);
  main_thread =
      nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(StopOtherThreads));
}

}  // namespace onnx_opt::python
