// The loader's threads. Only the loader's own sources need this.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "onnx_opt/runtime/loader/batch_maker.h"

namespace onnx_opt {

// Threads take numbered tasks, a bounded number ahead of the consumer, who gets the outcomes in
// order. All members are for the consumer's thread.
class WorkerPool {
 public:
  using Task = std::function<absl::StatusOr<Outcome>(SampleReader& reader, int64_t number)>;

  WorkerPool(const SampleSource& source, int prefetch) : source_(source), prefetch_(prefetch) {}
  ~WorkerPool();

  // Threads beyond the count are parked, and keep their readers.
  absl::Status SetCount(int count);
  int count() const { return count_; }
  // Whether all have got past SampleReader::WaitUntilReady().
  bool IsReady();

  // Begins the tasks 0 to count - 1, and abandons any earlier ones.
  void Start(int64_t count, Task task);
  // Waits for the next outcome; nullopt after the last. Once a reader has failed, so does this.
  absl::StatusOr<std::optional<Outcome>> Next();

 private:
  struct Worker {
    std::unique_ptr<SampleReader> reader;
    std::thread thread;
  };

  void Work(int rank, SampleReader& reader);
  // Does the next task, with the lock released meanwhile.
  absl::Status DoTask(SampleReader& reader, std::unique_lock<std::mutex>& lock);

  const SampleSource& source_;
  const int prefetch_;
  std::vector<Worker> workers_;
  std::unique_ptr<SampleReader> own_reader_;

  // Guards all that follows. Only the consumer changes `count_`.
  std::mutex mutex_;
  std::condition_variable has_room_, count_changed_, has_outcome_;
  int count_ = 0;
  int num_ready_ = 0;
  bool is_closing_ = false;
  absl::Status failure_;
  // A worker whose task is no longer this one drops its outcome.
  std::shared_ptr<const Task> task_;
  int64_t num_tasks_ = 0;
  int64_t num_delivered_ = 0;
  // A place for each task that has been taken but not delivered.
  std::deque<std::optional<Outcome>> pending_;
};

}  // namespace onnx_opt
