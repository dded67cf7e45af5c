// What a column's name hints at. A name alone never decides anything.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xtape::data {

/// The lower-case words of "PassengerId" or "sample_no".
std::vector<std::string> words_of_name(std::string_view name);
/// "store_id", or no name at all, as a data frame's index has.
bool is_named_as_id(std::string_view name);
/// "year", "time step".
bool is_named_as_time(std::string_view name);
/// "OrderDate", "month"; but not "steps per day".
bool is_named_as_date(std::string_view name);

}  // namespace xtape::data
