#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <xtape/detail/text.hpp>
#include <xtape/option_spelling.hpp>

namespace xtape {
namespace {

std::string spell_as_member(std::string_view name, std::string_view value) {
  return value.empty() ? fmt::format("`{}`", name) : fmt::format("`{} = {}`", name, value);
}

thread_local OptionSpelling::Spell spell_option = spell_as_member;

}  // namespace

OptionSpelling::OptionSpelling(Spell spell) : outer_(std::exchange(spell_option, spell)) {}
OptionSpelling::~OptionSpelling() { spell_option = outer_; }

namespace data {

std::string option(std::string_view name, std::string_view value) { return spell_option(name, value); }

std::string shown(std::string_view text) {
  std::string out = "\"";
  while (!text.empty() && out.size() <= 60) {
    const CodePoint next = first_code_point(text);
    const size_t size = std::max<size_t>(next.size, 1);
    const bool is_control = next.value < ' ' || (next.value >= 0x7F && next.value < 0xA0);
    out += is_control ? fmt::format("\\x{:02X}", text[size - 1] & 0xFF) : std::string(text.substr(0, size));
    text.remove_prefix(size);
  }
  return out + (text.empty() ? "\"" : "...\"");
}

std::string shown(const std::vector<std::string>& texts) {
  constexpr size_t most = 20;
  std::string out;
  for (size_t i = 0; i < std::min(texts.size(), most); ++i) out += (i > 0 ? ", " : "") + shown(texts[i]);
  return texts.size() > most ? fmt::format("{} and {} more", out, texts.size() - most) : out;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace data
}  // namespace xtape
