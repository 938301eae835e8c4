// Preloaded into the command, it strikes at the Nth system call that changes a file:
//
//   FAULT_AT=N FAULT=15        sends that signal before the call
//   FAULT_AT=N FAULT=full      fails the call, and all later ones that need room
//   FAULT_AT=N FAULT=PATH      overwrites the end of that file before the call
//
// The exit status is kNotReached if there were fewer calls.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <tuple>

namespace {

constexpr int kNotReached = 99;
int calls = 0;

int Setting(const char* name) { return static_cast<int>(strtol(getenv(name), nullptr, 10)); }

// Whether the disk is full.
bool Strike() {
  const char* fault = getenv("FAULT");
  const int past = ++calls - Setting("FAULT_AT");
  if (std::string_view(fault) == "full") return past >= 0;
  if (past != 0) return false;
  if (Setting("FAULT") > 0) {
    kill(getpid(), Setting("FAULT"));
  } else {
    constexpr char kNoise[4096] = {};
    const int file = open(fault, O_WRONLY);
    std::ignore = pwrite(file, kNoise, sizeof kNoise, lseek(file, 0, SEEK_END) - sizeof kNoise);
    close(file);
  }
  return false;
}

template <typename Result, typename... Arguments>
Result Call(const char* name, bool needs_room, Arguments... arguments) {
  if (Strike() && needs_room) {
    errno = ENOSPC;
    return -1;
  }
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

[[gnu::destructor]] void ReportIfNotReached() {
  if (calls < Setting("FAULT_AT")) _exit(kNotReached);
}

}  // namespace

extern "C" {
ssize_t write(int file, const void* bytes, size_t count) {
  if (file <= STDERR_FILENO) return syscall(SYS_write, file, bytes, count);
  return Call<ssize_t>("write", true, file, bytes, count);
}
int fallocate(int file, int mode, off_t offset, off_t size) {
  return Call<int>("fallocate", true, file, mode, offset, size);
}
int fdatasync(int file) { return Call<int>("fdatasync", true, file); }
int rename(const char* from, const char* to) noexcept {
  return Call<int>("rename", true, from, to);
}
int unlink(const char* path) noexcept { return Call<int>("unlink", false, path); }
}
