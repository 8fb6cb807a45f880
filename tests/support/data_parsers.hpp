#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/coco_layout.hpp"
#include "encoding/data/sources/labelme_file.hpp"
#include "encoding/data/sources/yolo_files.hpp"
#include "support/data_files.hpp"
#include "support/simple_images.hpp"

// Every parser of images, masks, annotations and lists, with sound inputs to mutate. Whatever the
// bytes, a parser throws an InputError or gives a result that keeps its promises.
namespace encoding::testing {

struct DataParser {
  const char* name;
  void (*parse)(std::string_view bytes);
  std::vector<std::string> samples;
};

inline void parse_or_refuse(const DataParser& parser, std::string_view bytes) {
  try {
    parser.parse(bytes);
  } catch (const InputError& error) {
    if (*error.what() == '\0') throw;
  }
}

inline void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

inline void parse_image(std::string_view bytes) {
  detail::Photograph photograph = detail::decode_photograph(bytes, {.channels = 3});
  const Image image = detail::upright(std::move(photograph.image), photograph.kind.orientation);
  promise(image.size.area() > 0 && std::ssize(image.values) == 3 * image.size.area(), "it is RGB");
}

/// A window of a TIFF at full depth, as labels too, and its place on the map.
inline void parse_scene(std::string_view bytes) {
  const detail::Tiff tiff(bytes);
  if (tiff.place && tiff.place->transform()) static_cast<void>(tiff.place->epsg());
  if (!tiff.has_windows()) return;
  const Size size{min_of<Index>(tiff.size.height, 5), min_of<Index>(tiff.size.width, 5)};
  const PixelBox window{(tiff.size.height - size.height) / 2, tiff.size.width - size.width, size};
  const detail::Photograph part = detail::tiff_photograph(tiff, window, {.depth = Depth::full});
  promise(detail::size_of_image(part) == size, "the window has its size");
  const FloatImage& deep = part.deep_image;
  for (Index i = 0; i < std::ssize(deep.values); ++i) {
    const bool has_data =
        part.no_data.values.empty() || part.no_data.values[i / deep.channels] == 0;
    promise(std::isfinite(deep.values[i]) == has_data,
            "values are numbers just where there is data");
  }
  if (tiff.bands == 1) detail::mask_of_pixels(detail::tiff_labels(tiff, window));
}

/// Tiled, with a no-data value, and with geographic tags whose numbers are its pixels' bytes.
inline std::vector<std::string> scene_files() {
  const auto tag = [](int number, int type, std::size_t count, std::size_t value) {
    return little_endian(number, 2) + little_endian(type, 2) + little_endian(count) +
           little_endian(value);
  };
  const std::string tiles = tag(322, 4, 1, 16) + tag(323, 4, 1, 16);
  const std::string place = tag(33550, 12, 3, 8) + tag(33922, 12, 6, 8) + tag(34735, 3, 12, 8) +
                            tag(34737, 2, 3, '|' << 8 | 'a') + tag(42113, 2, 3, '1' << 8 | '-');
  const std::string keys = raw<std::uint16_t>({1, 1, 0, 2, 1025, 0, 1, 2, 3072, 0, 1, 32633});
  const std::string values = keys + std::string(512 - keys.size(), '\xFF');
  return {tiff_file({7, 9}, 1, {values}, {.bits = 16, .format = 2, .more_tags = tiles + place}),
          tiff_file({2, 3}, 2, {values.substr(0, 48)},
                    {.bits = 32, .format = 3, .planar = true, .more_tags = place}),
          tiff_file({2, 3}, 1, {values.substr(0, 10)}, {.bits = 12}),
          tiff_file({1, 2}, 1, {"abcd", "efgh"}, {.bits = 16, .format = 3})};
}

inline void parse_mask(std::string_view bytes) {
  const detail::StoredMask mask = detail::decode_mask(bytes);
  promise(std::ssize(mask.codes.values) == mask.codes.size.area(), "each pixel has one code");
  promise(std::ranges::max(mask.codes.values) < mask.legend.size(), "each code has a label");
}

template <class Parser>
Parser parse_json(std::string_view bytes, Parser parser) {
  std::string text = std::string(bytes) + ' ';
  detail::stream_json(detail::InputFile(::fmemopen(text.data(), text.size(), "r")).get(), parser);
  return parser;
}

inline void check_drawing(detail::Drawing drawing, std::size_t categories) {
  if (drawing.size == Size{}) drawing.size = {5, 6};
  if (drawing.size.area() > 100'000) return;
  const std::vector labels(categories, 1);
  const Index area =
      std::ranges::count(paint(drawing, labels, detail::Overlap::first_wins).values, 1);
  promise(covers_more_than(drawing, labels, area - 1) && !covers_more_than(drawing, labels, area),
          "the painted area is the measured one");
}

inline void parse_coco(std::string_view bytes) {
  const detail::CocoFile file = parse_json(bytes, detail::CocoParser("a.json")).finish();
  for (const detail::CocoImage& image : file.images) {
    promise(!image.bad || !file.problems.empty(), "a bad image is reported");
    promise(detail::percent_decoded(image.file_name).size() <= image.file_name.size(),
            "it shrinks");
    if (!image.bad) check_drawing(image.drawing, file.categories.size());
  }
}

inline void parse_labelme(std::string_view bytes) {
  const detail::LabelMeFile file = parse_json(bytes, detail::LabelMeParser()).finish();
  if (file.size.area() > 100'000) return;
  const std::vector<std::uint16_t> labels(file.shapes.size(), 1);
  const Mask mask = draw_shapes(file, labels, {5, 6});
  promise(std::ranges::max(mask.values) <= 1, "only the shapes' labels are drawn");
}

inline void parse_yolo(std::string_view bytes) {
  check_drawing(detail::parse_yolo_labels(detail::text_lines(bytes), 3, {7, 8}), 3);
}

inline void parse_yolo_yaml(std::string_view bytes) {
  const detail::YoloDescription description = detail::parse_yolo_description(bytes);
  promise(std::ranges::count(description.names, "") == 0, "each class has a name");
}

inline void check_reading(const detail::LabelReading& reading) {
  for (const auto& rules : {reading.values, reading.colors}) {
    for (const auto& [label, target] : rules) {
      promise(target == ignored || target < reading.classes, "each target is a class");
    }
  }
  promise(detail::reading_from_text(to_text(reading)) == reading, "its text gives it back");
}

template <auto Parse>
void parse_list(std::string_view bytes) {
  const std::vector<TextLine> lines = detail::text_lines(bytes);
  for (const TextLine& line : lines) promise(detail::is_utf8(line.text), "lines are UTF-8");
  promise(Parse(lines).size() <= lines.size() || lines.size() == 1, "a line names one class");
}

inline void parse_map(std::string_view bytes) {
  check_reading(detail::parse_label_map(detail::text_lines(bytes), {"a", "b c", "1 d"}));
}

inline void parse_reading(std::string_view bytes) {
  check_reading(detail::reading_from_text(bytes));
}

inline std::vector<DataParser> data_parsers() {
  const Mask ids = pixels({2, 3}, {0, 1, 2, 1});
  std::vector<std::string> files{
      png_file(ids, {.bits = 2, .palette = voc_palette(3), .interlaced = true}),
      png_file(pixels({2, 2}, {1, 2, 3, 255}, 4), {.chunks = png_chunk("eXIf", exif_block(6))}),
      jpeg_file(ids, {.orientation = 7}),
      jpeg_file(pixels({1, 1}, {9, 90, 200}, 3), {.progressive = true}),
      tiff_file({1, 2}, 3, {"abcdef"}, {.photometric = 2, .planar = true}),
      tiff_file({1, 1}, 4, {"abcd"}, {.photometric = 5}),
      tiff_file({1, 1}, 1, {raw<float>({1})}, {.bits = 32, .format = 3}),
      bmp_file(ids, voc_palette(3)),
      bmp_around({2, 5}, raw<std::uint8_t>({0, 3, 0x12, 0x30, 2, 0x21, 0, 0, 0, 2, 1, 0, 0, 1}),
                 {.bits = 4, .compression = 2, .palette = voc_palette(4)}),
      bmp_around({-1, 2}, "abcd", {.bits = 16, .compression = 3, .masks = {0xF800, 0x7E0, 0x1F}}),
      "P1 3 2 # bits\n010 110",
      "P3 1 1 999 1 20 300",
      "P5 2 1 4095\n\1\2\3\4",
      tga_file(),
      gif_around({3, 4}, gif_frame(ids, {1, 1}, true) + gif_frame(ids), {}),
      gif_file()};
  std::vector<std::string> images = files;
  images.push_back(tiff_file({1, 2}, 1, {"ab", "cd", "ef"}));
  files.insert(files.end(), {mat_file(ids, true), mat_file(ids, false)});
  return {
      {"image", parse_image, images},
      {"mask", parse_mask, files},
      {"scene", parse_scene, scene_files()},
      {"COCO", parse_coco, {R"({"images":[{"id":7,"file_name":"a%20b","height":7,"width":8},
          {"id":"8","file_name":"b"}],"categories":[{"id":1,"name":"a"}],"annotations":[
          {"image_id":7,"category_id":1,"segmentation":[[1,1,6,2,3,5.5],[-1,0,9e1,3,2,9]]},
          {"image_id":7,"category_id":1,"segmentation":{"size":[7,8],"counts":[8,1,6,3]}},
          {"image_id":8,"category_id":1,"segmentation":{"size":[7,8],"counts":"8162N10N1O="}}]})"}},
      {"LabelMe", parse_labelme, {R"({"imageHeight":4,"imageWidth":5,"shapes":[
          {"label":"a","points":[[0,0],[3,0],[3,2.5]]},
          {"label":"b","points":[[4,1],[2,0]],"shape_type":"rectangle"},
          {"label":"b","points":[[1,1],[1,2]],"shape_type":"circle"},
          {"label":"c","points":[[1,1],[9,2],[0,4]],"shape_type":"linestrip"},
          {"label":"c","points":[[7,7]],"shape_type":"point"},
          {"label":"a","points":[[2,1],[3,1]],"shape_type":"mask","mask":
          "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABAQAAAADcWUInAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="}]})"}},
      {"YOLO's labels", parse_yolo, {"0 0.1 0.1 0.9 .1 0.5 1\n2.0\t0 0 1 0 1 1 -1e-2 1\n"}},
      {"YOLO's description",
       parse_yolo_yaml,
       {"path: ../a\ntrain: [b, 'c d']\nnc: 2\nnames: [x, \"y\"]\n",
        "val: &v a # b\ntest: *v\nnames:\n  1: x\n  0: y\nz: {a: [1]}\n"}},
      {"class list",
       parse_list<detail::parse_class_list>,
       {"\xEF\xBB\xBF\"road\"\r\nfore\u0302t\n", "0: a\n1: b",
        raw<char16_t>({0xFEFF, u'é', 0xD83C, 0xDF32})}},
      {"class table", parse_list<detail::parse_class_table>, {"Value, Class\n0, a\n1,\"b, c\"\n"}},
      {"CVAT's labels", parse_list<detail::parse_cvat_labels>, {"a:0,0,0::\nb:c:1,2,3::\n"}},
      {"colour table",
       parse_list<detail::parse_color_table>,
       {"name,r,g,b\na,0,0,0\nb;1;2;3\n",
        "Title\n;id;rgb;class\n0;1;#0a0b0c;\"a\"\"b\"\n1;0,0;(1, 2, 3);c\n",
        "\t0\t1\t2\t3\n0\t1.0\t2\t3\ta\n"}},
      {"label map",
       parse_map,
       {"7 -> b c\n9: ignore # x\n", "(1, 2, 3) 1 d\n\"4,5,6\",0\n",
        ",r,g,b,class\n0,1.0,2,3,a\n"}},
      {"recorded reading",
       parse_reading,
       {"classes=4 0..2=1..3 11=ignore 1,2,3=0 threshold=9 others=ignore"}}};
}

}  // namespace encoding::testing
