#include "onnx_opt/ir/io/text_notes.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ir/io/wire.h"

namespace onnx_opt {
namespace {

using wire::Message;
using FieldsByNumber = std::map<int, std::vector<wire::Field>>;

struct Note {
  uint64_t guard = 0;
  std::set<int> fields;
  std::string bytes;
};
using Notes = std::unordered_map<uint64_t, Note>;

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

FieldsByNumber Group(std::string_view message) {
  FieldsByNumber groups;
  for (const wire::Field& field : wire::Fields(message)) groups[field.number].push_back(field);
  return groups;
}

std::string Join(const std::vector<wire::Field>& fields) {
  std::string bytes;
  for (const wire::Field& field : fields) bytes += field.whole;
  return bytes;
}

uint64_t Guard(FieldsByNumber& parsed, const std::set<int>& numbers) {
  uint64_t guard = 0;
  for (const int number : numbers) guard = Hash(Join(parsed[number]), guard);
  return guard;
}

// The keys of the messages in one field. A node goes by its outputs; namesakes are counted.
std::vector<uint64_t> Keys(uint64_t parent, Message child, const std::vector<wire::Field>& fields) {
  const int name_field = child == Message::kNode                                       ? 2
                         : child == Message::kTensor                                   ? 8
                         : child == Message::kGraph || child == Message::kTrainingInfo ? 0
                                                                                       : 1;
  std::unordered_map<uint64_t, uint64_t> seen;
  std::vector<uint64_t> keys;
  for (const wire::Field& field : fields) {
    // Not as a seed: for short names, neighbouring seeds give the hashes of neighbouring names.
    const uint64_t name = Hash(
        absl::StrCat(parent, " ", field.number, " ", Join(Group(*field.content)[name_field])), 0);
    keys.push_back(name + (seen[name]++ << 32));
  }
  return keys;
}

void Diff(Message message, uint64_t key, std::string_view exact_bytes,
          std::string_view parsed_bytes, std::string& lines) {
  if (exact_bytes == parsed_bytes) return;
  FieldsByNumber exact = Group(exact_bytes), parsed = Group(parsed_bytes);
  for (const auto& [number, fields] : parsed) exact.try_emplace(number);
  Note note;
  for (const auto& [number, wanted] : exact) {
    const std::vector<wire::Field>& got = parsed[number];
    const std::optional<Message> child = wire::Child(message, number);
    if (child && wanted.size() == got.size() &&
        std::ranges::all_of(wanted, [](const wire::Field& f) { return f.content.has_value(); })) {
      const std::vector<uint64_t> keys = Keys(key, *child, got);
      for (size_t i = 0; i < got.size(); ++i) {
        Diff(*child, keys[i], *wanted[i].content, *got[i].content, lines);
      }
    } else if (Join(wanted) != Join(got)) {
      note.fields.insert(number);
      note.bytes += Join(wanted);
    }
  }
  if (note.fields.empty()) return;
  absl::StrAppend(&lines, "#@ ", absl::Hex(key), " ", absl::Hex(Guard(parsed, note.fields)), " ",
                  absl::StrJoin(note.fields, ","), note.bytes.empty() ? "" : " ",
                  absl::Base64Escape(note.bytes), "\n");
}

std::string Apply(Message message, uint64_t key, std::string_view bytes, const Notes& notes) {
  FieldsByNumber parsed = Group(bytes);
  std::string out;
  if (const auto found = notes.find(key);
      found != notes.end() && found->second.guard == Guard(parsed, found->second.fields)) {
    for (const int number : found->second.fields) parsed.erase(number);
    out = found->second.bytes;
  }
  for (const auto& [number, fields] : parsed) {
    const std::optional<Message> child = wire::Child(message, number);
    if (!child) {
      out += Join(fields);
      continue;
    }
    const std::vector<uint64_t> keys = Keys(key, *child, fields);
    for (size_t i = 0; i < fields.size(); ++i) {
      out += wire::Delimited(number, Apply(*child, keys[i], *fields[i].content, notes));
    }
  }
  return out;
}

bool ParseNote(std::string_view line, Notes& notes) {
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  uint64_t key;
  Note note;
  if (words.size() < 3 || words.size() > 4 || !absl::SimpleHexAtoi(words[0], &key) ||
      !absl::SimpleHexAtoi(words[1], &note.guard) ||
      (words.size() == 4 && !absl::Base64Unescape(words[3], &note.bytes))) {
    return false;
  }
  for (const std::string_view word : absl::StrSplit(words[2], ',')) {
    int number;
    if (!absl::SimpleAtoi(word, &number)) return false;
    note.fields.insert(number);
  }
  notes[key] = std::move(note);
  return true;
}

}  // namespace

std::string MakeNotes(std::string_view exact, std::string_view parsed) {
  std::string lines;
  Diff(Message::kModel, 0, exact, parsed, lines);
  if (lines.empty()) return lines;
  return "\n# These notes let onnx-opt restore what the syntax above cannot express.\n" + lines;
}

absl::StatusOr<std::string> ApplyNotes(std::string_view text, std::string_view parsed) {
  Notes notes;
  int number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "#@ ") && !ParseNote(line, notes)) {
      return Invalid("line ", number, ": the note is damaged");
    }
  }
  return notes.empty() ? std::string(parsed) : Apply(Message::kModel, 0, parsed, notes);
}

}  // namespace onnx_opt
