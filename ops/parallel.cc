#include "onnx_opt/ops/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>

namespace onnx_opt {
namespace {

// Waking a thread costs more than many a job, so an idle worker stays up for this long.
constexpr std::chrono::microseconds kSpinTime{200};

std::atomic<int> requested_threads = 0;

int AvailableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

class Job {
 public:
  Job(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body)
      : count_(count), grain_(grain), body_(body) {}

  int64_t num_pieces() const { return (count_ - 1) / grain_ + 1; }

  // Takes pieces until none is left.
  void Work() noexcept {
    try {
      for (int64_t piece; (piece = next_piece_++) < num_pieces();) {
        const int64_t begin = piece * grain_;
        body_(begin, begin + std::min(grain_, count_ - begin));
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // Hands the caller what a piece threw, which is std::bad_alloc if anything.
  void Rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const int64_t count_;
  const int64_t grain_;
  const absl::FunctionRef<void(int64_t, int64_t)> body_;
  std::atomic<int64_t> next_piece_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

// Helps with one job at a time. The caller works too and never waits for a worker to arrive, so a
// caller that finds the pool taken, or that lost the workers in a fork(), simply works alone.
class Pool {
 public:
  void Run(Job& job, int helpers) {
    if (helpers == 0 || taken_.exchange(true)) return job.Work();
    Hire(helpers);
    helpers_wanted_ = helpers;
    job_ = &job;
    ++jobs_posted_;
    jobs_posted_.notify_all();
    job.Work();
    job_ = nullptr;
    while (visitors_ != 0) std::this_thread::yield();
    taken_ = false;
  }

 private:
  void Hire(int count) {
    try {
      for (; num_workers_ < count; ++num_workers_) {
        std::thread(&Pool::Serve, this, num_workers_).detach();
      }
    } catch (const std::system_error&) {  // NOLINT: fewer threads give the same results.
    }
  }

  void Serve(int rank) {
    for (uint32_t seen = 0;;) {
      const bool is_wanted = rank < helpers_wanted_;
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      while (is_wanted && jobs_posted_ == seen && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      }
      jobs_posted_.wait(seen);
      seen = jobs_posted_;
      ++visitors_;
      if (Job* job = job_; job && rank < helpers_wanted_) job->Work();
      --visitors_;
    }
  }

  std::atomic<bool> taken_ = false;
  int num_workers_ = 0;
  std::atomic<int> helpers_wanted_ = 0;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint32_t> jobs_posted_ = 0;
  // Workers that may hold a pointer to the job.
  std::atomic<int> visitors_ = 0;
};

// It has no destructor, so workers may outlive main().
constinit Pool pool;

}  // namespace

void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return body(0, count);
  Job job(count, grain, body);
  pool.Run(job, std::min<int64_t>(ThreadCount(), job.num_pieces()) - 1);
  job.Rethrow();
}

void SetThreadCount(int count) { requested_threads = count; }

int ThreadCount() {
  static const int available = AvailableCpus();
  const int requested = requested_threads;
  return requested > 0 ? requested : available;
}

}  // namespace onnx_opt
