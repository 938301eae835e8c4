#include "onnx_opt/tools/signals.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {
namespace {

pthread_t main_thread;
std::atomic<bool> is_deferring = false;
std::atomic<int> deferred = 0;
std::atomic<pid_t> awaited = 0;

void End(int number) {
  // Only the main thread writes files, so it must not go on while they are removed.
  if (!pthread_equal(pthread_self(), main_thread)) {
    pthread_kill(main_thread, number);
    return;
  }
  if (awaited != 0) kill(awaited, number);
  if (is_deferring && deferred.exchange(number) == 0) return;
  OutputFile::RemoveUnfinished();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// Weights are mapped, and a page that is no longer in its file cannot be read.
void EndAfterLostPage(int /*number*/) {
  constexpr std::string_view kMessage = "onnx-opt: an input file changed while it was being read\n";
  OutputFile::RemoveUnfinished();
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kBadInput);
}

}  // namespace

void HandleSignals() {
  main_thread = pthread_self();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU}) {
    if (std::signal(number, End) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGBUS, EndAfterLostPage);
  // A write past a size limit then fails, as on a full disk, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

DeferredSignals::DeferredSignals()
    : scope_(
          [] { return deferred != 0 ? absl::CancelledError("interrupted") : absl::OkStatus(); }) {
  is_deferring = true;
}

DeferredSignals::~DeferredSignals() {
  is_deferring = false;
  if (deferred != 0) std::raise(deferred);
}

pid_t DeferredSignals::Wait(pid_t child, int& status) {
  awaited = child;
  if (deferred != 0) kill(child, deferred);
  const pid_t ended = waitpid(child, &status, 0);
  awaited = 0;
  return ended;
}

}  // namespace onnx_opt
