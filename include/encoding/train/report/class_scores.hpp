#pragma once

// A report's tables of how each class fares.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/train/confusion.hpp"
#include "encoding/train/report/html.hpp"
#include "encoding/train/top_scores.hpp"

namespace encoding {
namespace detail {

class ClassScoresView {
 public:
  /// `counted` heads a column: "Pixels" or "Images". The classes may have no colours.
  ClassScoresView(const Confusion& counts, const char* counted,
                  const std::vector<std::string>& names, std::span<const Color> colors = {})
      : counts_(&counts), counted_(counted), names_(&names), colors_(colors) {
    require(
        std::ssize(names) == counts.classes() && (colors.empty() || colors.size() == names.size()),
        "there are ", counts.classes(), " classes, but ", names.size(), " names and ",
        colors.size(), " colours");
    for (Index c = 0; c < counts.classes(); ++c) {
      if (counts.iou(c)) present_.push_back(c);
    }
  }

  void write_ious(std::ostream& page) const {
    page << "<h2>IoU of each class</h2>";
    if (const Index absent = counts_->classes() - std::ssize(present_); absent > 0) {
      page << "<p class=faint>Classes in neither truth nor prediction are left out: " << absent
           << ".</p>";
    }
    page << "<div class='card scroll'><table class=list id=iou><thead><tr><th>Class<th class=n>IoU"
            "<th class=bar><th class=n>Precision<th class=n>Recall<th class=n>Pixels<tbody>\n";
    const auto total = static_cast<double>(counts_->total());
    for (const Index c : present_) {
      const std::optional<double> recall = counts_->recall(c);
      const std::optional<double> precision = counts_->precision(c);
      page << row_start(c, counts_->iou(c).value()) << "<td class=n>"
           << (precision ? percent_text(*precision) : "never predicted") << "<td class=n>"
           << (recall ? percent_text(*recall) : "-") << "<td class=n>"
           << percent_text(static_cast<double>(counts_->labelled(c)) / total) << '\n';
    }
    page << "</table></div>\n";
  }

  void write_recalls(std::ostream& page) const {
    page << "<h2>Top-1 of each class</h2><div class='card scroll'><table class=list id=top1><thead>"
            "<tr><th>Class<th class=n>Top-1<th class=bar><th class=n>"
         << counted_ << "<tbody>\n";
    for (const Index c : present_) {
      if (const std::optional<double> recall = counts_->recall(c)) {
        page << row_start(c, *recall) << "<td class=n>" << counts_->labelled(c) << '\n';
      }
    }
    page << "</table></div>\n";
  }

  void write_confusions(std::ostream& page) const {
    if (!counts_->has_matrix() || present_.empty()) return;
    std::vector<Cell> cells;
    for (std::size_t row = 0; row < present_.size(); ++row) {
      const auto predicted = counts_->row(present_[row]);
      const auto labelled = static_cast<double>(counts_->labelled(present_[row]));
      for (std::size_t column = 0; column < present_.size(); ++column) {
        const std::int64_t count = predicted[present_[column]];
        if (count > 0) cells.push_back({row, column, count, static_cast<double>(count) / labelled});
      }
    }
    write_matrix(page, cells);
    write_mistakes(page, cells);
  }

 private:
  static constexpr std::size_t most_cells = 3000;
  static constexpr std::size_t most_mistakes = 10;

  /// Rows and columns are places among the present classes.
  struct Cell {
    std::size_t row;
    std::size_t column;
    std::int64_t count;
    double share;  // of its row
  };

  template <class Key>
  static void keep_largest(std::vector<Cell>& cells, std::size_t most, Key Cell::* key) {
    const auto end = cells.begin() + min_of(most, cells.size());
    std::partial_sort(cells.begin(), end, cells.end(),
                      [key](const Cell& a, const Cell& b) { return a.*key > b.*key; });
    cells.erase(end, cells.end());
  }

  [[nodiscard]] std::string label(Index c) const {
    return colors_.empty() ? "<bdi>" + escape_html((*names_)[c]) + "</bdi>"
                           : class_label_html((*names_)[c], colors_[c]);
  }
  /// A class, and its score as a number and as a bar.
  [[nodiscard]] std::string row_start(Index c, double score) const {
    const std::string percent = percent_text(score);
    return text("<tr><td>", label(c), "<td class=n>", percent,
                "<td class=bar><i style='width:", percent, "'></i>");
  }
  [[nodiscard]] std::string name_at(std::size_t place) const {
    return escape_html((*names_)[present_[place]]);
  }

  // The names are a table's headers, so that they stay in view while the cells scroll.
  void write_matrix(std::ostream& page, std::vector<Cell> cells) const {
    const std::size_t side = present_.size();
    const bool has_numbers = side <= 32;
    const std::size_t pixels = has_numbers ? 32 : 16;
    page << "<h2>Confusion matrix</h2><p class=faint>A row is a true class, and its cells are the "
            "percentages of it that were predicted as each class."
         << (cells.size() > most_cells ? text(" The largest ", most_cells, " are drawn.") : "")
         << "</p>";
    keep_largest(cells, most_cells, &Cell::share);
    std::string names;
    for (std::size_t place = 0; place < side; ++place) {
      names += "<div title='" + name_at(place) + "'>" + name_at(place) + "&nbsp;</div>";
    }
    page << "<div class='card scroll matrix' style='--cell:" << pixels
         << "px'><table><thead><tr><th><th><span class=across>" << names << "</span><tbody><tr><th>"
         << names << "<td><svg width=" << side * pixels << " height=" << side * pixels
         << " viewBox='0 0 " << side << ' ' << side << "'>\n";
    for (const Cell& cell : cells) {
      const long percent = std::lround(100 * cell.share);
      page << "<rect width=1 height=1 x=" << cell.column << " y=" << cell.row
           << " opacity=" << std::lround(5 + 65 * std::sqrt(cell.share)) << '%'
           << (cell.row == cell.column ? " class=hit" : "") << "><title>" << name_at(cell.row)
           << " as " << name_at(cell.column) << ": " << percent_text(cell.share) << ", "
           << cell.count << ' ' << lower_case(counted_) << "</title></rect>\n";
      if (has_numbers && percent > 0) {
        page << "<text x=" << cell.column << ".5 y=" << cell.row << ".63>" << percent << "</text>";
      }
    }
    page << "</svg></table></div>\n";
  }

  void write_mistakes(std::ostream& page, std::vector<Cell> cells) const {
    std::erase_if(cells, [](const Cell& cell) { return cell.row == cell.column; });
    if (cells.empty()) return;
    keep_largest(cells, most_mistakes, &Cell::count);
    page << "<h2>Commonest mistakes</h2><div class=card><table class=list id=mistakes><thead><tr>"
            "<th>Truth<th>Prediction<th class=n>"
         << counted_ << "<th class=n>Of the class<tbody>\n";
    for (const Cell& cell : cells) {
      page << "<tr><td>" << label(present_[cell.row]) << "<td>" << label(present_[cell.column])
           << "<td class=n>" << cell.count << "<td class=n>" << percent_text(cell.share) << '\n';
    }
    page << "</table></div>\n";
  }

  const Confusion* counts_;
  const char* counted_;
  const std::vector<std::string>* names_;
  std::span<const Color> colors_;
  std::vector<Index> present_;
};

}  // namespace detail

/// For `Validation::html`: each class's IoU, the confusion matrix and the commonest mistakes.
inline std::string class_scores_html(const Confusion& counts, const std::vector<std::string>& names,
                                     const Palette& colors) {
  const detail::ClassScoresView view(counts, "Pixels", names, colors);
  std::ostringstream page;
  view.write_ious(page);
  view.write_confusions(page);
  return page.str();
}

/// The same for a classifier, with each class's top-1 in place of its IoU.
inline std::string class_scores_html(const TopScores& scores,
                                     const std::vector<std::string>& names) {
  const detail::ClassScoresView view(scores.confusion(), "Images", names);
  std::ostringstream page;
  view.write_recalls(page);
  view.write_confusions(page);
  return page.str();
}

}  // namespace encoding
