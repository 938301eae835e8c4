#include "onnx_opt/ir/io/skeleton.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/strings/numbers.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/wire.h"

namespace onnx_opt {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using wire::Message;

// Rewrites the varint in front of `end` in as many bytes, so that what follows need not move.
void ShortenLength(uint32_t old_length, size_t length, char* end) {
  for (char* byte = end - CodedOutputStream::VarintSize32(old_length); byte != end; length >>= 7) {
    *byte = static_cast<char>((length & 0x7F) | (byte + 1 != end ? 0x80 : 0));
    ++byte;
  }
}

class Stripper {
 public:
  explicit Stripper(const File& file) : stream_(file.descriptor(), 1 << 14), in_(&stream_) {
    std::ignore = in_.PushLimit(static_cast<int>(file.size()));
  }

  // Copies fields up to the stream's limit.
  absl::Status Strip(Message message, int depth, std::string& out) {
    if (depth > kMaxMessageDepth) return Invalid("its graphs are nested too deeply");
    while (in_.BytesUntilLimit() > 0) {
      const uint32_t tag = in_.ReadTag();
      const int number = WireFormatLite::GetTagFieldNumber(tag);
      if (WireFormatLite::GetTagWireType(tag) != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        if (!CopyScalar(tag, out)) return Damaged();
        continue;
      }
      int length;
      if (!in_.ReadVarintSizeAsInt(&length)) return Damaged();
      const std::optional<Message> child = wire::Child(message, number);
      if (length > in_.BytesUntilLimit()) {
        if (depth > 0 || !child) return Damaged();
        return Invalid("it is truncated: at least ", length - in_.BytesUntilLimit(),
                       " bytes are missing");
      }
      if (length >= kLargeTensorBytes && message == Message::kTensor &&
          (number == wire::kRawData || number == wire::kFloatData || number == wire::kDoubleData)) {
        out += wire::Delimited(
            wire::kExternalData,
            wire::Delimited(1, kMarkKey) + wire::Delimited(2, std::to_string(payloads_.size())));
        payloads_.push_back({number, length, in_.CurrentPosition()});
        if (!in_.Skip(length)) return Damaged();
      } else if (length >= kLargeTensorBytes && child) {
        const CodedInputStream::Limit limit = in_.PushLimit(length);
        const size_t start = out.append(wire::Header(number, length)).size();
        RETURN_IF_ERROR(Strip(*child, depth + 1, out));
        in_.PopLimit(limit);
        ShortenLength(length, out.size() - start, &out[start]);
      } else {
        out.append(wire::Header(number, length)).append(length, '\0');
        if (!in_.ReadRaw(&out[out.size() - length], length)) return Damaged();
      }
    }
    return absl::OkStatus();
  }

  std::vector<PayloadField> TakePayloads() { return std::move(payloads_); }

 private:
  absl::Status Damaged() const {
    return Invalid("it is not an ONNX model, or is damaged near byte ", in_.CurrentPosition());
  }

  bool CopyScalar(uint32_t tag, std::string& out) {
    // Through a string of its own: the stream would grow `out` to its full capacity every time.
    std::string field;
    {
      google::protobuf::io::StringOutputStream stream(&field);
      CodedOutputStream coded(&stream);
      if (!WireFormatLite::SkipField(&in_, tag, &coded)) return false;
    }
    out += field;
    return true;
  }

  google::protobuf::io::FileInputStream stream_;
  CodedInputStream in_;
  std::vector<PayloadField> payloads_;
};

// The payload's number if the field is a mark, else -1.
int MarkedPayload(const wire::Field& field, const Skeleton& skeleton) {
  if (field.number != wire::kExternalData || !field.content) return -1;
  const std::vector<wire::Field> entry = wire::Fields(*field.content);
  size_t number;
  const bool is_mark = entry.size() == 2 && entry[0].content == kMarkKey &&
                       absl::SimpleAtoi(entry[1].content.value_or(""), &number) &&
                       number < skeleton.payloads.size();
  return is_mark ? static_cast<int>(number) : -1;
}

class Splicer {
 public:
  explicit Splicer(const Skeleton& skeleton) : skeleton_(skeleton) {}

  void Splice(Message message, std::string_view bytes) {
    std::vector<wire::Field> fields = wire::Fields(bytes);
    if (message == Message::kTensor) return SpliceTensor(fields);
    for (const wire::Field& field : fields) {
      const std::optional<Message> child = wire::Child(message, field.number);
      if (!child || !field.content ||
          !memmem(field.content->data(), field.content->size(), kMarkKey.data(), kMarkKey.size())) {
        Append(field.whole);
        continue;
      }
      // The header gets a piece of its own, which is filled once the length is known.
      const size_t header = pieces_.size();
      pieces_.resize(header + 2);
      const int64_t start = size_;
      Splice(*child, *field.content);
      pieces_[header].bytes = wire::Header(field.number, size_ - start);
      size_ += std::ssize(pieces_[header].bytes);
    }
  }

  std::vector<Piece> TakePieces() { return std::move(pieces_); }

 private:
  void Append(std::string_view bytes) {
    pieces_.back().bytes += bytes;
    size_ += std::ssize(bytes);
  }

  // The payload goes where Protobuf would put it, in the order of field numbers.
  void SpliceTensor(const std::vector<wire::Field>& fields) {
    int pending = -1;
    for (const wire::Field& field : fields)
      pending = std::max(pending, MarkedPayload(field, skeleton_));
    for (const wire::Field& field : fields) {
      if (pending >= 0 && field.number > skeleton_.payloads[pending].number) {
        const PayloadField& payload = skeleton_.payloads[pending];
        Append(wire::Header(payload.number, payload.size));
        pieces_.back().payload = std::exchange(pending, -1);
        pieces_.emplace_back();
        size_ += payload.size;
      }
      if (MarkedPayload(field, skeleton_) < 0) Append(field.whole);
    }
  }

  const Skeleton& skeleton_;
  std::vector<Piece> pieces_{1};
  int64_t size_ = 0;
};

}  // namespace

absl::StatusOr<Skeleton> ReadSkeleton(const File& file) {
  if (file.size() >= INT_MAX) {
    return Invalid("it is not an ONNX model: those keep under 2 GiB by using external data");
  }
  Stripper stripper(file);
  Skeleton skeleton;
  // Room that stays untouched costs nothing, but growing would copy.
  skeleton.bytes.reserve(std::min<int64_t>(file.size(), 8 << 20));
  RETURN_IF_ERROR(stripper.Strip(Message::kModel, 0, skeleton.bytes));
  skeleton.payloads = stripper.TakePayloads();
  return skeleton;
}

std::vector<Piece> LayOut(const Skeleton& skeleton) {
  Splicer splicer(skeleton);
  splicer.Splice(Message::kModel, skeleton.bytes);
  return splicer.TakePieces();
}

}  // namespace onnx_opt
