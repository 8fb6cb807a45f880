// Writes a small data set to try things on: discs, squares and triangles on a noisy ground.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>

#include "encoding/core/random.hpp"
#include "encoding/io/png.hpp"
#include "encoding/io/text_lines.hpp"

using namespace encoding;

namespace {

constexpr std::array<std::array<double, 3>, 4> hues{
    {{110, 120, 110}, {200, 80, 70}, {70, 110, 200}, {210, 190, 70}}};

/// Whether the class's shape of radius 1 holds the point.
bool holds(Index label, double x, double y) {
  if (label == 1) return x * x + y * y < 1;
  if (label == 2) return std::max(std::abs(x), std::abs(y)) < 0.85;
  return y < 0.8 && 1.6 * std::abs(x) < y + 1;
}

void write_sample(const std::filesystem::path& root, const std::string& split, Index number,
                  Size size) {
  Random random(RandomKey(1).fork(split).fork(number));
  const auto height = static_cast<double>(size.height);
  const auto width = static_cast<double>(size.width);
  Mask mask(size);
  for (Index shape = 0; shape < 3; ++shape) {
    const auto label = static_cast<std::uint16_t>((number + shape) % 3 + 1);
    const double radius = random.uniform(0.15, 0.28) * std::min(height, width);
    const double top = random.uniform(0.1, 0.9) * height;
    const double left = random.uniform(0.1, 0.9) * width;
    for (Index y = 0; y < size.height; ++y) {
      for (Index x = 0; x < size.width; ++x) {
        const double across = (static_cast<double>(x) - left) / radius;
        if (holds(label, across, (static_cast<double>(y) - top) / radius)) *mask.at(y, x) = label;
      }
    }
  }
  Image image(size, 3);
  const double light = random.uniform(0.7, 1.2);
  for (Index i = 0; i < std::ssize(image.values); ++i) {
    const double level = light * hues.at(mask.values[i / 3]).at(i % 3) + 30 * random.normal();
    image.values[i] = static_cast<std::uint8_t>(std::clamp(level, 0.0, 255.0));
  }
  const std::string name = split + '/' + std::to_string(number) + ".png";
  write_png(root / "images" / name, image);
  write_png(root / "masks" / name, mask, voc_palette(std::ssize(hues)));
}

/// 0 if the word is none.
Index whole_number(const std::string& word) {
  Index number = 0;
  const char* const end = word.data() + word.size();
  return std::from_chars(word.data(), end, number).ptr == end ? number : 0;
}

}  // namespace

int main(int count, char** arguments) try {
  std::array<Index, 4> numbers{};
  for (int i = 2; i < count && i < 6; ++i) {
    numbers.at(i - 2) = whole_number(arguments[i]);
  }
  const auto [train, val, side, spread] = numbers;
  if (count < 5 || count > 6 || train < 1 || val < 1 || side < 1 || spread < 0) {
    std::cerr << "Usage: make_shapes FOLDER TRAIN_IMAGES VAL_IMAGES SIDE [SPREAD]\n"
                 "With SPREAD, sides grow by up to that, and SPREAD x SPREAD sizes take turns.\n";
    return 2;
  }
  const std::filesystem::path root = arguments[1];
  write_file(root / "classes.txt", "ground\ndisc\nsquare\ntriangle\n");
  const Index sides = std::max<Index>(spread, 1);
  for (Index i = 0; i < train + val; ++i) {
    const Index number = i < train ? i : i - train;
    write_sample(root, i < train ? "train" : "val", number,
                 {side + number % sides, side + (number + number / sides) % sides});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
