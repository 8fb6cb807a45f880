// Lets compare_data.py call the library. Each line of standard input is a request with tabs between
// its words; each answer is a line "HEIGHT WIDTH CHANNELS" and 16-bit values, or a line "! REASON".

#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "encoding/data.hpp"

namespace {

using namespace encoding;

template <class Value>
void answer(const Raster<Value>& raster) {
  const std::vector<std::uint16_t> values(raster.values.begin(), raster.values.end());
  std::cout << raster.size.height << ' ' << raster.size.width << ' ' << raster.channels << '\n';
  std::cout.write(reinterpret_cast<const char*>(values.data()), 2 * std::ssize(values));
}

void serve(const std::vector<std::string>& words) {
  static std::map<std::string, SegmentationData> opened;
  const auto number = [&](std::size_t i) { return Index{std::stol(words.at(i))}; };
  const std::string& verb = words.at(0);
  const std::string& path = words.at(1);
  if (verb == "stored") return answer(detail::decode_png(detail::file_bytes(path)).raster);
  if (verb == "image") return answer(read_image(path, {.channels = number(2)}));
  if (verb == "mask") return answer(read_mask(path));
  if (verb == "labelme") {
    const detail::LabelMeFile file = detail::read_labelme_file(path);
    std::vector<std::uint16_t> labels(file.shapes.size());
    std::iota(labels.begin(), labels.end(), 1);
    return answer(draw_shapes(file, labels, file.size));
  }
  if (verb == "coco") {
    const std::string key = path + words.at(2);
    if (!opened.contains(key)) opened.emplace(key, Coco(path, words[2], {.check = false}));
    return answer(opened.at(key).load(number(3)).mask);
  }
  if (verb == "hsv") {
    Image image = read_image(path);
    detail::change_hsv(image, [&](detail::Hsv& hsv) { hsv.hue = (hsv.hue + number(2)) % 180; });
    return answer(image);
  }
  const auto filter = static_cast<Filter>(number(2));
  const Size size{number(3), number(4)};
  const PixelBox window{number(5), number(6), {number(7), number(8)}};
  if (verb == "resize-mask") return answer(resize(read_mask(path), size, window, filter));
  answer(resize(read_image(path), size, window, filter));
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    try {
      const auto words = detail::split(line, "\t");
      serve({words.begin(), words.end()});
    } catch (const InputError& error) {
      std::cout << "! " << detail::split(error.what(), "\n").front() << '\n';
    }
  }
}
