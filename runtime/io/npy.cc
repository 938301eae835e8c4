#include "onnx_opt/runtime/io/npy.h"

#include <iconv.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace onnx_opt {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr int kUtf32Bytes = 4;

constexpr std::pair<DType, char> kKinds[] = {
    {DType::kBool, 'b'},      {DType::kInt8, 'i'},       {DType::kInt16, 'i'},
    {DType::kInt32, 'i'},     {DType::kInt64, 'i'},      {DType::kUint8, 'u'},
    {DType::kUint16, 'u'},    {DType::kUint32, 'u'},     {DType::kUint64, 'u'},
    {DType::kFloat16, 'f'},   {DType::kFloat, 'f'},      {DType::kDouble, 'f'},
    {DType::kComplex64, 'c'}, {DType::kComplex128, 'c'}, {DType::kString, 'U'},
};

// 'V', for anonymous bytes, if NumPy lacks the type.
char KindOf(DType dtype) {
  const auto* found = std::ranges::find(kKinds, dtype, &std::pair<DType, char>::first);
  return found == std::end(kKinds) ? 'V' : found->second;
}

struct Header {
  bool is_big_endian = false;
  char kind = 0;
  int64_t item_bytes = 0;
  bool is_fortran_order = false;
  Ints dims;
};

// Leaves the elements in `bytes`.
absl::StatusOr<Header> ConsumeHeader(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) return Invalid("not an .npy file");
  const size_t length_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (length > bytes.size()) return Invalid("the .npy header is cut short");
  const std::string_view text = bytes.substr(0, length);
  bytes.remove_prefix(length);

  static const LazyRE2 kDescr = {R"re(['"]descr['"]\s*:\s*['"]([<>|=]?)([a-zA-Z])(\d{0,9})['"])re"};
  static const LazyRE2 kOrder = {R"re(['"]fortran_order['"]\s*:\s*(True|False))re"};
  static const LazyRE2 kShape = {R"re(['"]shape['"]\s*:\s*\(([\d\s,L]*)\))re"};
  std::string_view endian, kind, width, order, shape;
  if (!RE2::PartialMatch(text, *kOrder, &order) || !RE2::PartialMatch(text, *kShape, &shape)) {
    return Invalid("the .npy header is malformed");
  }
  if (!RE2::PartialMatch(text, *kDescr, &endian, &kind, &width)) {
    return Unsupported("arrays of records or dates are not supported");
  }
  if (kind == "O") {
    return Unsupported("it holds pickled Python objects; save text with array.astype(str)");
  }
  Header header = {endian == ">", kind[0], 0, order == "True"};
  if (!absl::SimpleAtoi(width, &header.item_bytes)) return Invalid("the element size is missing");
  if (header.kind == 'U') header.item_bytes *= kUtf32Bytes;
  for (std::string_view size :
       absl::StrSplit(shape, absl::ByAnyChar(",L"), absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &header.dims.emplace_back()))
      return Invalid("bad size ", Quote(size));
  }
  return header;
}

absl::StatusOr<DType> DTypeOf(const Header& header, DType hint) {
  if (header.kind == 'U' || header.kind == 'S') return DType::kString;
  for (const auto& [dtype, kind] : kKinds) {
    if (kind == header.kind && ElementSize(dtype) == header.item_bytes) return dtype;
  }
  if (IsKnown(hint) && KindOf(hint) == 'V' && ElementSize(hint) == header.item_bytes) return hint;
  return Unsupported("the element type '", std::string(1, header.kind), header.item_bytes,
                     "' is not supported here");
}

absl::StatusOr<std::string> Recode(std::string text, const char* from, const char* to) {
  std::string result(text.size() * kUtf32Bytes, '\0');
  char *in = text.data(), *out = result.data();
  size_t in_left = text.size(), out_left = result.size();
  iconv_t converter = iconv_open(to, from);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return Invalid("a string is not valid Unicode");
  result.resize(result.size() - out_left);
  return result;
}

absl::StatusOr<std::string> DecodeString(const Header& header, std::string_view item) {
  std::string text(item);
  if (header.kind == 'U') {
    ASSIGN_OR_RETURN(text, Recode(text, header.is_big_endian ? "UCS-4BE" : "UCS-4LE", "UTF-8"));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

// Where the file has the element that is `offset` in row-major order.
int64_t PositionInFile(const Header& header, int64_t offset) {
  if (!header.is_fortran_order) return offset;
  int64_t position = 0;
  for (auto size = header.dims.rbegin(); size != header.dims.rend(); ++size) {
    position = position * *size + offset % *size;
    offset /= *size;
  }
  return position;
}

// Brings freshly copied elements into the form that kernels rely on.
void Normalize(const Header& header, Tensor& tensor) {
  const std::span bytes(tensor.mutable_data<uint8_t>(), tensor.bytes_in_memory());
  const int64_t word = header.kind == 'c' ? header.item_bytes / 2 : header.item_bytes;
  for (size_t i = 0; header.is_big_endian && i < bytes.size(); i += word) {
    std::ranges::reverse(bytes.subspan(i, word));
  }
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBool) {
    for (uint8_t& byte : bytes) byte = byte != 0;
  } else if (const int unused = 8 - BitWidth(dtype); unused > 0) {
    const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
    for (uint8_t& byte : bytes) {
      const auto high = static_cast<uint8_t>(byte << unused);
      byte = is_signed ? static_cast<int8_t>(high) >> unused : high >> unused;
    }
  }
}

std::string SerializeHeader(char kind, int64_t width, const Ints& dims) {
  std::string text = absl::StrCat("{'descr': '<", std::string(1, kind), width,
                                  "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(dims, ", "), dims.size() == 1 ? "," : "", "), }");
  text.append(-(kMagic.size() + 4 + text.size() + 1) % kHeaderAlignment, ' ');
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length, 4), text);
}

absl::StatusOr<std::string> SerializeStrings(const Tensor& tensor) {
  std::vector<std::string> items;
  size_t item_bytes = kUtf32Bytes;
  for (const std::string& text : tensor.elements<std::string>()) {
    ASSIGN_OR_RETURN(items.emplace_back(), Recode(text, "UTF-8", "UCS-4LE"));
    item_bytes = std::max(item_bytes, items.back().size());
  }
  std::string bytes = SerializeHeader('U', item_bytes / kUtf32Bytes, tensor.dims());
  for (const std::string& item : items) bytes.append(item).append(item_bytes - item.size(), '\0');
  return bytes;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes, DType hint) {
  ASSIGN_OR_RETURN(const Header header, ConsumeHeader(bytes));
  ASSIGN_OR_RETURN(const DType dtype, DTypeOf(header, hint));
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(header.dims));
  const int64_t width = header.item_bytes;
  if (count > std::ssize(bytes) / std::max<int64_t>(width, 1)) {
    return Invalid("the file is too short for ", dtype, ToString(header.dims));
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, header.dims));
  const auto item = [&](int64_t i) {
    return bytes.substr(PositionInFile(header, i) * width, width);
  };
  if (dtype == DType::kString) {
    for (int64_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(tensor.mutable_data<std::string>()[i], DecodeString(header, item(i)));
    }
    return tensor;
  }
  char* out = tensor.mutable_data<char>();
  if (header.is_fortran_order) {
    for (int64_t i = 0; i < count; ++i) item(i).copy(out + i * width, width);
  } else {
    bytes.copy(out, count * width);
  }
  Normalize(header, tensor);
  return tensor;
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& loaded) {
  if (loaded.dtype() == DType::kString) return SerializeStrings(loaded);
  return SerializeHeader(KindOf(loaded.dtype()), ElementSize(loaded.dtype()), loaded.dims())
      .append(loaded.data<char>(), loaded.bytes_in_memory());
}

}  // namespace onnx_opt
