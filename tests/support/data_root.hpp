#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "encoding/data/check.hpp"
#include "encoding/data/dataset.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {

using Targets = std::vector<std::uint16_t>;

/// A data set's folder under construction, whose path has a space and another script in it.
struct DataRoot {
  Scratch scratch;
  DataOptions options{.root = scratch / "my データ", .threads = 2, .cache_dir = scratch / "cache"};

  /// With classes named c0, c1, ...; with 0, there is no class list.
  explicit DataRoot(int classes = 0) {
    std::string names;
    for (int i = 0; i < classes; ++i) names += "c" + std::to_string(i) + "\n";
    if (classes > 0) write("classes.txt", names);
  }

  std::filesystem::path write(const std::string& path, const std::string& bytes) const {
    return put(options.root / path, bytes);
  }
  void image(const std::string& path, Size size) const {
    write(path, png_file(pixels(size, {9, 90, 200}, 3)));
  }

  /// Adds images/NAME.png and masks/NAME.png.
  void add(const std::string& name, const Mask& mask, const PngStyle& style = {}) const {
    image("images/" + name + ".png", mask.size);
    write("masks/" + name + ".png", png_file(mask, style));
  }
  /// The same, with a mask of one row.
  void add_row(const std::string& name, const std::vector<int>& values,
               const PngStyle& style = {}) const {
    add(name, pixels({1, std::ssize(values)}, values), style);
  }

  [[nodiscard]] SegmentationData open(const std::string& split = "train") const {
    return open_dataset(options, split);
  }
  [[nodiscard]] Targets targets(Index index = 0, const std::string& split = "train") const {
    return open(split).load(index).mask.values;
  }
  [[nodiscard]] std::vector<std::string> names(const std::string& split = "train") const {
    std::vector<std::string> all;
    const SegmentationData data = open(split);
    for (Index i = 0; i < data.size(); ++i) all.push_back(data.name(i));
    return all;
  }
  [[nodiscard]] std::string notices(const std::string& split = "train") const {
    return detail::listed(open(split).info().notices, 100, "\n");
  }
  void check_refused(std::initializer_list<std::string> parts,
                     const std::vector<std::string>& splits = {"train"}) const {
    check_mentions(refusal([&] { open_datasets(options, splits); }), parts);
  }
};

}  // namespace encoding::testing
