#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

TEST_CASE("tables: colours, as pandas and spreadsheets save them") {
  DataRoot root;
  root.add("train/a", pixels({1, 2}, {9, 200, 0, 200, 40, 7}, 3));
  for (const std::string table :
       {"road,200,40,7\ntree,9,200,0\n", "r,g,b,name\n200,40,7,road\n9,200,0,tree\n",
        "200,40,7,road\n9,200,0,tree\n", "Class Name,Blue,Green,Red\nroad,7,40,200\ntree,0,200,9\n",
        "name,r,g,b\nroad,2.00E+02,40.0,7.0\ntree,9.0,200.0,0.0\n",
        "sep=;\r\nname;r;g;b\r\nroad;200,00;40,00;7,00\r\ntree;9,00;200,00;0,00\r\n;;;\r\n",
        ",name,r,g,b\n0,road,200,40,7\n1,tree,9,200,0\n",
        "\tname\tr\tg\tb\n5\troad\t200\t40\t7\n3\ttree\t9\t200\t0\n",
        ",0,1,2,3\n0,road,200,40,7\n1,tree,9,200,0\n",
        "Classes of 2024,,\n,,\nname,id,r,g,b,note\ntree,1,9,200,0,\"a, b\"\nroad,0,200,40,7\n",
        "Klasse;Rot;Grün;Blau\nroad;200;40;7\ntree;9;200;0\n",
        "name,color\nroad,#C82807\ntree,#09c800\n",
        "\"name\",\"rgb\"\n\"road\",\"(200, 40, 7)\"\n\"tree\",\"[  9 200   0]\"\n"}) {
    CAPTURE(table);
    root.write("class_dict.csv", table);
    CHECK(root.open().info().class_names == Names{"road", "tree"});
    CHECK(root.targets() == Targets{1, 0});
  }
  for (const std::string row : {"tree,9,200", "tree,9,256,0", "tree,0.5,0.7,0", ",9,200,0"}) {
    root.write("class_dict.csv", "name,r,g,b\nroad,200,40,7\n" + row);
    root.check_refused({"class_dict.csv", "line 3", row});
  }
  std::filesystem::remove(root.options.root / "class_dict.csv");
  root.options.classes = root.write("any.csv", ",r,g,b,class\n0,200.0,40,7,road\n1,9,200,0,tree\n");
  CHECK(root.targets() == Targets{1, 0});
  root.options.label_map = root.options.classes;
  root.options.classes = root.write("list.txt", "tree\nroad\n");
  CHECK(root.targets() == Targets{0, 1});
  root.options.classes = root.write("row.csv", "red,green,blue\n");
  root.options.label_map = root.write("map.csv", "r,g,b,id\n9,200,0,2\n200,40,7,1\n");
  CHECK(root.targets() == Targets{2, 1});
}

TEST_CASE("tables: Roboflow's values, as pandas and spreadsheets save them") {
  DataRoot root;
  root.add_row("train/a", {0, 1, 2});
  for (const std::string table :
       {"Pixel Value, Class\n0.0, background\n1.0, 7\n2.0, door\n",
        "Class,Pixel Value\nbackground,0\n7,1\ndoor,2\n", "background;0\n7;1\ndoor;2\n",
        "sep=,\n,Pixel Value,Class\n0,1,7\n1,0,background\n2,2,door\n"}) {
    CAPTURE(table);
    root.write("_classes.csv", table);
    CHECK(root.open().info().class_names == Names{"background", "7", "door"});
  }
  root.write("_classes.csv", "Pixel Value, Class\n0, a\n1, b\n1, c\n");
  root.check_refused({"_classes.csv", "line 4", "0 to 2"});
  root.write("_classes.csv", "Pixel Value, Class\nNaN, a\n1, b\n2, c\n");
  root.check_refused({"_classes.csv", "line 2", "NaN"});
  root.write("classes.txt", "a\nb\nc\n");
  root.options.label_map = root.write("map.csv", "value,class\n0 ignore\n1.0,2.0\n2,0\n");
  CHECK(root.targets() == Targets{ignored, 2, 0});
}

TEST_CASE("tables: any order of columns, separator and quoting gives the classes back") {
  Random random(RandomKey(31));
  const auto pick = [&](const Names& all) { return all[random.integer(0, std::ssize(all) - 1)]; };
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int> order{0, 1, 2, 3};
    for (int i = 3; i > 0; --i) std::swap(order[i], order[random.integer(0, i)]);
    const std::string separator = pick({",", ";", "\t", ", "});
    const std::string decimals = pick({"", ".0"});
    const bool has_index = random.chance(0.5);
    std::string file;
    const auto add_row = [&](const std::string& index, const Names& cells) {
      if (has_index) file += index + separator;
      for (const int column : order)
        file += cells[column] + (column == order.back() ? "\n" : separator);
    };
    add_row("", {"Name", "R", "G", "B"});
    std::vector<detail::ColoredClass> classes(random.integer(1, 5));
    for (std::size_t i = 0; i < classes.size(); ++i) {
      classes[i] = {pick({"road", "12", "a, b", "c;d", "6\" pipe"}),
                    static_cast<int>(random.integer(0, 0xFFFFFF))};
      Names cells{"\""};
      for (const char letter : classes[i].name) cells[0].append(letter == '"' ? 2 : 1, letter);
      cells[0] += '"';
      for (const int shift : {16, 8, 0})
        cells.push_back(detail::text(classes[i].color >> shift & 255, decimals));
      add_row(std::to_string(i), cells);
    }
    CAPTURE(file);
    REQUIRE(std::ranges::equal(detail::parse_color_table(detail::text_lines(file)), classes,
                               [](const auto& one, const auto& other) {
                                 return one.name == other.name && one.color == other.color;
                               }));
  }
}
