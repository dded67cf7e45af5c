// How errors and notes about data name the option that settles them.
#pragma once

#include <string>
#include <string_view>

namespace xtape {

/// Messages name options as C++ does: `date_format = %d/%m/%Y`. While one of these lives, the messages that
/// its thread makes use `spell` instead, so that a command line can name its flags.
class OptionSpelling {
 public:
  /// `value` is empty where the message suggests none.
  using Spell = std::string (*)(std::string_view name, std::string_view value);

  explicit OptionSpelling(Spell spell);
  ~OptionSpelling();
  OptionSpelling(const OptionSpelling&) = delete;
  OptionSpelling& operator=(const OptionSpelling&) = delete;

 private:
  Spell outer_;
};

}  // namespace xtape
