// The sources that OpenSamples() gives.
#include <lmdb.h>

#include <filesystem>

#include "onnx_opt/ir/file.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/io/npy.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

// From the bytes of an .npy or .npz file.
absl::StatusOr<NamedData> ParseSample(std::string_view bytes, const Graph* graph) {
  const DTypeHints hints = [graph](const std::string& name) {
    const Value* value = graph ? graph->FindValue(name) : nullptr;
    if (!value && graph && !graph->inputs().empty()) value = graph->inputs()[0];
    return value ? value->dtype() : DType::kUndefined;
  };
  if (!bytes.starts_with("\x93NUMPY")) return ParseNpz(bytes, hints);
  ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes, hints(kUnnamedField)));
  return NamedData{{kUnnamedField, std::move(tensor)}};
}

class FileSource final : public SampleSource {
 public:
  FileSource(PathList paths, const Graph* graph) : paths_(std::move(paths)), graph_(graph) {}

  int64_t size() const override { return paths_.size(); }
  std::string name(int64_t index) const override { return paths_.name(index); }

  absl::StatusOr<NamedData> Read(int64_t index) const override {
    const std::string path = paths_[index];
    const absl::StatusOr<std::shared_ptr<const File>> file = File::Open(path);
    if (std::error_code error; !file.ok() && fs::is_directory(path, error)) {
      return ReadProtoFolder(path, graph_);
    }
    RETURN_IF_ERROR(file.status());
    ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DType::kUint8, {(*file)->size()}));
    const std::span<char> content(bytes.mutable_data<char>(), bytes.size());
    RETURN_IF_ERROR((*file)->Read(0, content));
    return ParseSample({content.data(), content.size()}, graph_);
  }

 private:
  const PathList paths_;
  const Graph* graph_;
};

// One transaction lasts throughout, so the records stay in place and any thread can read them.
class LmdbSource final : public SampleSource {
 public:
  explicit LmdbSource(const Graph* graph) : graph_(graph) {}

  absl::Status Open(const std::string& path) {
    const auto check = [&](int code) {
      return code == MDB_SUCCESS
                 ? absl::OkStatus()
                 : Invalid("cannot read the database ", Quote(path), ": ", mdb_strerror(code));
    };
    ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
    MDB_env* environment = nullptr;
    RETURN_IF_ERROR(check(mdb_env_create(&environment)));
    environment_.reset(environment);
    // Without a lock file it opens in a read-only folder, and more than once in a process.
    RETURN_IF_ERROR(
        check(mdb_env_open(environment, path.c_str(), MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK, 0)));
    MDB_envinfo info;
    MDB_stat stat;
    RETURN_IF_ERROR(check(mdb_env_info(environment, &info)));
    RETURN_IF_ERROR(check(mdb_env_stat(environment, &stat)));
    if (info.me_last_pgno >= file->size() / stat.ms_psize) {
      return Invalid("the database ", Quote(path), " is cut short");
    }
    MDB_txn* transaction = nullptr;
    RETURN_IF_ERROR(check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction)));
    transaction_.reset(transaction);
    RETURN_IF_ERROR(check(ListRecords()));
    return records_.empty() ? Invalid("the database ", Quote(path), " holds no samples")
                            : absl::OkStatus();
  }

  int64_t size() const override { return std::ssize(records_); }
  std::string name(int64_t index) const override { return std::string(records_[index].key); }
  absl::StatusOr<NamedData> Read(int64_t index) const override {
    return ParseSample(records_[index].value, graph_);
  }

 private:
  struct Record {
    std::string_view key, value;
  };

  static std::string_view View(const MDB_val& bytes) {
    return {static_cast<const char*>(bytes.mv_data), bytes.mv_size};
  }

  // Returns LMDB's code.
  int ListRecords() {
    MDB_dbi table;
    MDB_cursor* cursor = nullptr;
    int code = mdb_dbi_open(transaction_.get(), nullptr, 0, &table);
    if (code == MDB_SUCCESS) code = mdb_cursor_open(transaction_.get(), table, &cursor);
    if (code != MDB_SUCCESS) return code;
    MDB_val key, value;
    while ((code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == MDB_SUCCESS) {
      // By custom, keys such as __len__ describe the database.
      if (!View(key).starts_with("__")) records_.push_back({View(key), View(value)});
    }
    mdb_cursor_close(cursor);
    return code == MDB_NOTFOUND ? MDB_SUCCESS : code;
  }

  const Graph* graph_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, mdb_env_close};
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_{nullptr, mdb_txn_abort};
  std::vector<Record> records_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<SampleSource>> OpenSamples(const std::string& path,
                                                          const Graph* graph) {
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  const fs::path database = is_folder ? fs::path(path) / "data.mdb" : fs::path(path);
  if (is_folder ? fs::exists(database, error)
                : database.extension() == ".mdb" || database.extension() == ".lmdb") {
    auto source = std::make_shared<LmdbSource>(graph);
    RETURN_IF_ERROR(source->Open(database));
    return source;
  }
  ASSIGN_OR_RETURN(PathList paths, FindDataSets(path));
  return std::make_shared<FileSource>(std::move(paths), graph);
}

}  // namespace onnx_opt
