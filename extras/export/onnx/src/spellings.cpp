// Categories in ONNX. Its lookup tables take text exactly as it is, so regular expressions do the matching.
#include <algorithm>
#include <cmath>

#include <xtape/check.hpp>
#include <xtape/detail/keys.hpp>
#include <xtape/detail/text.hpp>

#include "onnx_file.hpp"

namespace xtape::exporting {
namespace {

constexpr int64_t opset_with_regex = 20;
constexpr std::string_view space = "[\\s\u00A0\u2000-\u200A\u202F\u3000]";

std::string pattern_of_text(std::string_view text) {
  std::string pattern;
  for (char before = 0; const char c : text) {
    const bool is_plain =
        c & 0x80 || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    if (c != ' ') pattern += is_plain ? std::string(1, c) : fmt::format("\\x{:02X}", int{c});
    if (c == ' ' && before != ' ') pattern += fmt::format("{}+", space);
    before = c;
  }
  return pattern;
}

/// The category as it was in training and in its plainest form, or the spellings of a number: see keys.hpp.
std::string pattern_of_category(const std::string& category, Matching matching) {
  const std::string plain = data::plain_spelling(category, matching),
                    as_trained = pattern_of_text(data::trim(category));
  const size_t mark = std::min(plain.find_first_of(".,"), plain.size());
  const std::string_view whole = std::string_view(plain).substr(0, mark),
                         decimals = mark < plain.size() ? std::string_view(plain).substr(mark + 1) : "0";
  if (!keys::is_digits(whole.substr(whole.starts_with('-'))) || !keys::is_digits(decimals))
    return pattern_of_text(plain) == as_trained ? as_trained : as_trained + '|' + pattern_of_text(plain);
  const bool is_whole = decimals.find_first_not_of('0') == std::string_view::npos && decimals.size() != 3;
  return fmt::format("{}{}", whole, is_whole ? "(?:[.,](?:00?|0000+))?" : fmt::format("[.,]{}", decimals));
}

}  // namespace

// One expression for each binary digit of the index plus one, so that 1,000 categories take ten.
Name add_category_index(OnnxFile& file, const Name& cells, const Feature& feature) {
  file.opset = opset_with_regex;
  const auto number = [&](double x) { return file.constant(full({}, x, DType::float64)); };
  const auto is_among = [&](const std::vector<std::string>& patterns, bool any_case) {
    std::string choices;
    for (const std::string& pattern : patterns) choices += '|' + pattern;
    const std::string all =
        fmt::format("{0}{1}*(?:{2}){1}*", any_case ? "(?i)" : "", space, choices.substr(1));
    return file.add("RegexFullMatch", {cells}, {{"pattern", all}});
  };
  const size_t count = feature.categories.size();
  Name index = number(-1);
  for (size_t digit = 1; digit <= count; digit *= 2) {
    std::vector<std::string> patterns;
    for (size_t i = 0; i < count; ++i) {
      if ((i + 1) & digit) patterns.push_back(pattern_of_category(feature.categories[i], feature.matching));
    }
    const Name has_digit = is_among(patterns, feature.matching != Matching::exact_case);
    index = file.add("Add", {index, file.add("Where", {has_digit, number(double(digit)), number(0)})});
  }
  std::vector<std::string> missing(std::size(keys::missing_words));
  std::ranges::transform(keys::missing_words, missing.begin(), pattern_of_text);
  const Name otherwise = file.add("Where", {is_among(missing, true), number(NAN), number(double(count))});
  return file.add("Where", {file.add("Less", {index, number(0)}), otherwise, index});
}

}  // namespace xtape::exporting
