// A series' rows in the order of time. A position is a row's place in that order.
#pragma once

#include "columns.hpp"
#include "kinds.hpp"

namespace xtape::data {

/// The positions of one series, from `first` up to but excluding `end`.
struct Stretch {
  int64_t first, end;
};

/// Several series stand end to end.
struct Timeline {
  Timeline(const Table& table, const Encoding& encoding, Notes& notes);

  /// Values for each row, as values for each position.
  Values in_order(const Values& by_row) const;
  /// The number of the series that a position is in.
  int64_t series_at(int64_t position) const;

  Indices order;  // the row at each position
  Values times;   // at each position; empty if no column tells them
  std::vector<Stretch> series;
};

/// The column that orders the rows, or an unnamed feature. Refuses what looks like several series in one.
Feature find_time(const Table& table, const DataOptions& options);

/// Each NaN takes the value before it or, at the start, the first one after it.
void fill_gaps(std::span<double> values);

// calendar.cpp
/// Fills in `step`, `workdays` and `season`. `past` is the first series' target, without gaps.
void fit_calendar(const Timeline& timeline, std::span<const double> past, Encoding& encoding);
/// The time so many rows after `when`, if the series goes on as it did in training.
double time_ahead(double when, int64_t steps, const Encoding& encoding);

}  // namespace xtape::data
