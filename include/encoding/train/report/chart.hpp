#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/train/report/curve.hpp"
#include "encoding/train/report/html.hpp"

namespace encoding::detail {

/// Maps a range of values to a range of pixels.
struct ChartAxis {
  double low = 0;
  double high = 1;
  double first_pixel = 0;
  double last_pixel = 1;

  [[nodiscard]] double operator()(double value) const {
    const double share = std::clamp((value - low) / (high - low), 0.0, 1.0);
    return std::round(10 * std::lerp(first_pixel, last_pixel, share)) / 10;
  }
  /// Two to six round values, at least `least_gap` apart.
  [[nodiscard]] std::vector<double> ticks(double least_gap = 0) const {
    const double wanted = max_of((high - low) / 5, least_gap);
    const double decade = std::pow(10, std::floor(std::log10(wanted)));
    double gap = 10 * decade;
    for (const double factor : {5, 2, 1}) {
      if (factor * decade >= wanted) gap = factor * decade;
    }
    std::vector<double> all;
    for (Index i = std::llround(std::ceil(low / gap)); static_cast<double>(i) * gap <= high; ++i) {
      all.push_back(static_cast<double>(i) * gap);
    }
    return all;
  }
};

/// Curves on common axes.
class Chart {
 public:
  /// The most curves in one chart: the page has colours for so many.
  static constexpr std::size_t most_curves = 4;

  /// The curve of that name, which is made at its first use.
  ChartCurve& operator[](const std::string& name) {
    const auto found = std::ranges::find(curves_, name, &Named::name);
    return found != curves_.end() ? found->curve : curves_.emplace_back(Named{name}).curve;
  }

  /// A figure from step 0 to `last_step`; nothing if there are no values.
  [[nodiscard]] std::string html(const std::string& title, Index last_step) const {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    Index width = 1;
    for (const Named& named : curves_) {
      width = max_of(width, named.curve.width());
      for (const ChartCurve::Stretch& stretch : named.curve.stretches()) {
        low = min_of(low, stretch.mean());
        high = max_of(high, stretch.mean());
      }
    }
    if (low > high) return "";
    const double margin = std::max({(high - low) / 12, std::abs(high) / 1000, 1e-30});
    const ChartAxis x{0, static_cast<double>(max_of<Index>(last_step, 1)), 56, 384};
    const ChartAxis y =
        low == 0 && high == 0
            ? ChartAxis{0, 1, 186, 8}
            : ChartAxis{low >= 0 ? max_of(low - margin, 0.0) : low - margin, high + margin, 186, 8};
    std::ostringstream page;
    page << "<figure class=chart><figcaption><b>" << escape_html(title) << "</b>";
    for (std::size_t i = 0; i < curves_.size(); ++i) {
      page << " <span class='label c" << i << "'><i></i>" << escape_html(curves_[i].name) << ' '
           << text(std::setprecision(4), curves_[i].curve.last()) << "</span>";
    }
    page << "</figcaption><svg viewBox='0 0 400 224' role=img aria-label='" << escape_html(title)
         << "'>";
    draw_axes(page, x, y);
    page << "<text x=220 y=220 text-anchor=middle>step"
         << (width > 1 ? text("; mean and range of each ", width, " values") : "") << "</text>";
    for (std::size_t i = 0; i < curves_.size(); ++i) {
      page << "<g class=c" << i << '>';
      draw_curve(page, curves_[i].curve, x, y);
      page << "</g>";
    }
    page << "</svg></figure>\n";
    return page.str();
  }

 private:
  struct Named {
    std::string name;
    ChartCurve curve{};
  };

  static void draw_axes(std::ostream& page, const ChartAxis& x, const ChartAxis& y) {
    for (const double tick : y.ticks()) {
      page << "<path class=rule d='M" << x.first_pixel << ' ' << y(tick) << 'H' << x.last_pixel
           << "'/><text text-anchor=end x=" << x.first_pixel - 5 << " y=" << y(tick) + 4 << '>'
           << tick << "</text>";
    }
    for (const double tick : x.ticks(1)) {
      page << "<path class=rule d='M" << x(tick) << ' ' << y.first_pixel << 'V' << y.last_pixel
           << "'/><text text-anchor=middle x=" << x(tick) << " y=" << y.first_pixel + 16 << '>'
           << (tick >= 1e6   ? text(tick / 1e6, 'M')
               : tick >= 1e4 ? text(tick / 1e3, 'k')
                             : text(tick))
           << "</text>";
    }
  }

  static void draw_curve(std::ostream& page, const ChartCurve& curve, const ChartAxis& x,
                         const ChartAxis& y) {
    const std::vector<ChartCurve::Stretch>& all = curve.stretches();
    if (curve.width() > 1) {
      page << "<polygon points='";
      for (const ChartCurve::Stretch& each : all)
        page << x(each.step()) << ',' << y(each.low) << ' ';
      for (std::size_t i = all.size(); i-- > 0;) {
        page << x(all[i].step()) << ',' << y(all[i].high) << ' ';
      }
      page << "'/>";
    }
    page << "<polyline points='";
    for (const ChartCurve::Stretch& each : all)
      page << x(each.step()) << ',' << y(each.mean()) << ' ';
    page << "'/>";
    if (all.size() > 60) return;
    for (const ChartCurve::Stretch& each : all) {
      page << "<circle r=2.5 cx=" << x(each.step()) << " cy=" << y(each.mean()) << "><title>step "
           << each.last_step << ": " << each.mean() << "</title></circle>";
    }
  }

  std::vector<Named> curves_;
};

}  // namespace encoding::detail
