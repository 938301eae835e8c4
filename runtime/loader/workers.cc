#include "onnx_opt/runtime/loader/workers.h"

#include <chrono>

#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

constexpr std::chrono::milliseconds kInterruptInterval{20};

absl::StatusOr<Outcome> Attempt(const WorkerPool::Task& task, SampleReader& reader,
                                int64_t number) {
  try {
    return task(reader, number);
  } catch (const std::exception& error) {
    return Outcome{.batch = absl::InternalError(error.what())};
  }
}

}  // namespace

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  has_room_.notify_all();
  count_changed_.notify_all();
  for (const Worker& worker : workers_) worker.reader->Cancel();
  for (Worker& worker : workers_) worker.thread.join();
}

absl::Status WorkerPool::SetCount(int count) {
  // All readers come before their threads, as opening one may fork.
  std::vector<std::unique_ptr<SampleReader>> readers;
  while (std::ssize(workers_) + std::ssize(readers) < count) {
    ASSIGN_OR_RETURN(readers.emplace_back(), source_.OpenReader(/*is_for_worker=*/true));
  }
  workers_.reserve(count);
  for (std::unique_ptr<SampleReader>& reader : readers) {
    try {
      std::thread thread(&WorkerPool::Work, this, std::ssize(workers_), std::ref(*reader));
      workers_.push_back({std::move(reader), std::move(thread)});
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(absl::StrCat("cannot start a worker: ", error.what()));
    }
  }
  const std::scoped_lock lock(mutex_);
  count_ = count;
  has_room_.notify_all();
  count_changed_.notify_all();
  return absl::OkStatus();
}

bool WorkerPool::IsReady() {
  const std::scoped_lock lock(mutex_);
  return num_ready_ == std::ssize(workers_);
}

void WorkerPool::Start(int64_t count, Task task) {
  const std::scoped_lock lock(mutex_);
  task_ = std::make_shared<const Task>(std::move(task));
  num_tasks_ = count;
  num_delivered_ = 0;
  pending_.clear();
  has_room_.notify_all();
}

absl::StatusOr<std::optional<Outcome>> WorkerPool::Next() {
  RETURN_IF_ERROR(CheckInterrupt());
  if (count_ == 0 && !own_reader_) {
    ASSIGN_OR_RETURN(own_reader_, source_.OpenReader(/*is_for_worker=*/false));
  }
  std::unique_lock lock(mutex_);
  if (num_delivered_ == num_tasks_) return std::nullopt;
  while (pending_.empty() || !pending_.front()) {
    RETURN_IF_ERROR(failure_);
    if (count_ == 0 && pending_.empty()) {
      const absl::Status status = DoTask(*own_reader_, lock);
      // After an interruption, the next call takes the task again.
      if (!status.ok()) pending_.clear();
      RETURN_IF_ERROR(status);
    } else if (has_outcome_.wait_for(lock, kInterruptInterval) == std::cv_status::timeout) {
      lock.unlock();
      RETURN_IF_ERROR(CheckInterrupt());
      lock.lock();
    }
  }
  std::optional<Outcome> outcome = std::move(pending_.front());
  pending_.pop_front();
  ++num_delivered_;
  lock.unlock();
  has_room_.notify_one();
  return outcome;
}

void WorkerPool::Work(int rank, SampleReader& reader) {
  absl::Status status = reader.WaitUntilReady();
  std::unique_lock lock(mutex_);
  ++num_ready_;
  while (status.ok() && !is_closing_) {
    const int64_t ahead = std::ssize(pending_);
    if (rank >= count_) {
      count_changed_.wait(lock);
    } else if (num_delivered_ + ahead == num_tasks_ || ahead >= int64_t{prefetch_} * count_) {
      has_room_.wait(lock);
    } else {
      status = DoTask(reader, lock);
    }
  }
  failure_.Update(status);
  has_outcome_.notify_one();
}

absl::Status WorkerPool::DoTask(SampleReader& reader, std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<const Task> task = task_;
  const int64_t number = num_delivered_ + std::ssize(pending_);
  pending_.emplace_back();
  lock.unlock();
  absl::StatusOr<Outcome> outcome = Attempt(*task, reader, number);
  lock.lock();
  if (!outcome.ok() || task != task_) return outcome.status();
  pending_[number - num_delivered_] = *std::move(outcome);
  if (number == num_delivered_) has_outcome_.notify_one();
  return absl::OkStatus();
}

}  // namespace onnx_opt
