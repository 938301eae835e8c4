// libFuzzer's entry points. The build defines FUZZ_NAME and FUZZ_TARGET.
#include <cstdlib>
#include <filesystem>
#include <new>

#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/tests/fuzz/seeds.h"
#include "onnx_opt/tests/fuzz/target.h"

// A large block is refused, as on a small machine. Code that does not cope with that has a fault.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=16:"
         "malloc_context_size=5:verify_asan_link_order=0:allow_user_poisoning=0";
}

// AddressSanitizer's own would abort instead of throwing.
void* operator new(size_t size) {
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

// Fills the corpus folder, which is the first argument, if it does not exist yet.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  onnx_opt::SetThreadCount(1);
  const std::string corpus = *argc > 1 ? (*argv)[1] : "-";
  if (corpus.starts_with('-') || std::filesystem::exists(corpus)) return 0;
  std::filesystem::create_directories(corpus);
  for (int number = 0; const std::string& seed : onnx_opt::FuzzSeeds(FUZZ_NAME))
    onnx_opt::Require(onnx_opt::WriteFile(absl::StrCat(corpus, "/seed", number++), seed));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  onnx_opt::FUZZ_TARGET({data, size}).IgnoreError();
  return 0;
}
