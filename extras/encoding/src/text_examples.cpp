// Stretches of text as examples: at each position, the target is the next character.
#include <algorithm>
#include <map>
#include <unordered_map>

#include <xtape/check.hpp>
#include <xtape/detail/text.hpp>
#include <xtape/files.hpp>

#include "features.hpp"
#include "kinds.hpp"

namespace xtape {
namespace data {
namespace {

using Tokens = std::vector<int32_t>;

/// Calls `visit` with each code point and its line.
template <class Visit>
void for_each_character(std::string_view text, std::string_view source, Visit visit) {
  for (int64_t line = 1; !text.empty();) {
    const CodePoint next = first_code_point(text);
    if (next.size == 0) refuse_encoding(source, line);
    visit(next.value, line);
    line += next.value == '\n';
    text.remove_prefix(next.size);
  }
}

std::string read_text(const std::filesystem::path& path, const std::string& encoding) {
  std::string text = read_all(open_text(path, encoding));
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  unify_line_ends(text);
  return text;
}

Tokens tokenize(std::string_view text, const std::vector<std::string>& characters, std::string_view source) {
  std::unordered_map<char32_t, int32_t> ids;
  for (size_t i = 0; i < characters.size(); ++i) ids.emplace(first_code_point(characters[i]).value, i);
  Tokens tokens;
  tokens.reserve(text.size());
  for_each_character(text, source, [&](char32_t character, int64_t line) {
    const auto id = ids.find(character);
    if (id == ids.end()) {
      fail(ErrorCode::data, source,
           "line {} has the character {} (U+{:04X}), which the model's vocabulary lacks", line,
           shown(utf8_of(character)), static_cast<uint32_t>(character));
    }
    tokens.push_back(id->second);
  });
  return tokens;
}

Encoding fit_vocabulary(std::string_view text, int64_t context, std::string_view source) {
  std::vector<bool> seen(0x110000);
  for_each_character(text, source, [&](char32_t character, int64_t) { seen[character] = true; });
  Encoding encoding{.kind = DataKind::text, .input = {-1, context}};
  for (char32_t character = 0; character < seen.size(); ++character) {
    if (seen[character]) encoding.classes.push_back(utf8_of(character));
  }
  check_class_count(encoding.classes.size(), source);
  encoding.vocabulary = std::ssize(encoding.classes);
  encoding.output = {-1, context, encoding.vocabulary};
  return encoding;
}

/// Windows `stride` apart that cover the tokens from `first` to `end`. The last is padded.
Dataset windows_of(const std::shared_ptr<const Tokens>& tokens, int64_t first, int64_t end, int64_t stride,
                   const Encoding& encoding) {
  const int64_t context = encoding.input[1];
  const auto gather = [=](Dataset::Rows starts) {
    const Shape shape = {starts.size(), context};
    Batch batch{empty(shape, DType::int64), empty(shape, DType::int64)};
    int64_t *x = batch.x.mutable_data<int64_t>(), *y = batch.y.mutable_data<int64_t>();
    for (int64_t start : starts) {
      for (int64_t at = start; at < start + context; ++at) {
        *x++ = at < end ? (*tokens)[at] : 0;
        *y++ = at + 1 < end ? (*tokens)[at + 1] : ignored_target;
      }
    }
    return batch;
  };
  const Dataset all(end, gather,
                    [=] { return checksum_of(std::as_bytes(std::span(*tokens).first(end).subspan(first))); });
  Indices starts;
  for (int64_t at = first, covered = first + 1; covered < end; covered = at + context + 1, at += stride)
    starts.push_back(at);
  return all.subset(std::move(starts));
}

}  // namespace

Prepared prepare_text(const Request& request) {
  const std::string source = request.source.data.string();
  const std::string text = read_text(request.source.data, request.options.table.encoding);
  if (text.size() < 2) fail(ErrorCode::data, source, "the text is empty, or has one character");
  Prepared out;
  Encoding& encoding = out.encoding;
  encoding =
      request.given != nullptr ? *request.given : fit_vocabulary(text, request.options.context, source);
  const auto tokens = std::make_shared<const Tokens>(tokenize(text, encoding.classes, source));
  const int64_t context = encoding.input[1], end = std::ssize(*tokens);
  const int64_t cut = end - valid_count(end, request.valid_fraction);
  if (request.for_training && cut <= context) {
    fail(ErrorCode::data, source, "{} for training are too few for {}", counted(cut, "character"),
         option("context", std::to_string(context)));
  }
  if (request.given == nullptr) {
    std::vector<int64_t> counts(encoding.classes.size());
    for (int32_t token : std::span(*tokens).first(cut)) ++counts[token];
    encoding.class_shares = class_shares(counts);
    out.notes.push_back(fmt::format("{}, {} of them distinct", counted(end, "character"), counts.size()));
  }
  // A short text is seen at many offsets, or the network would learn where each window starts.
  constexpr int64_t ample_windows = 16384;
  const int64_t stride =
      request.for_training ? std::clamp<int64_t>(cut / ample_windows, 1, context) : context;
  out.characters = cut;
  out.train = windows_of(tokens, 0, cut, stride, encoding);
  out.valid = windows_of(tokens, cut - 1, end, context, encoding);
  return out;
}

}  // namespace data

Tensor Encoding::encode_text(std::string_view text) const {
  require(kind == DataKind::text, "encode_text", "the model was not trained on text");
  std::string unified(text);
  data::unify_line_ends(unified);
  const data::Tokens tokens = data::tokenize(unified, classes, "the prompt");
  return {tokens, {tokens.size()}};
}

}  // namespace xtape
