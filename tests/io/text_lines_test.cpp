#include "encoding/io/text_lines.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/io/find_images.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

std::vector<std::string> texts_of(const std::string& bytes) {
  std::vector<std::string> texts;
  for (const TextLine& line : detail::text_lines(bytes)) texts.push_back(line.text);
  return texts;
}

}  // namespace

TEST_CASE("text: any encoding, line end and stray blank gives the same lines") {
  struct Word {
    std::string utf8;
    std::u16string typed;
  };
  const std::vector<Word> words{{"road", u"road"},   {"tv/monitor 2", u"tv/monitor 2"},
                                {"forêt", u"forêt"}, {"forêt", u"fore\u0302t"},
                                {"道路", u"道路"},   {"ガ🌲", u"カ\u3099🌲"}};
  const std::vector<std::u16string> blanks{u"", u" ", u"\t ", u"\u00A0", u"\u3000", u"\u200B"};
  const std::vector<std::u16string> ends{u"\n", u"\r\n", u"\r", u"\r\n \r\n", u"\r\r\n"};
  Random random(RandomKey(7));
  const auto any = [&](const auto& items) { return items[random.integer(0, items.size() - 1)]; };
  for (int trial = 0; trial < 200; ++trial) {
    std::u16string typed = u"\uFEFF";
    std::vector<std::string> wanted;
    for (Index left = random.integer(1, 5); left > 0; --left) {
      const Word word = any(words);
      wanted.push_back(word.utf8);
      typed += any(blanks) + word.typed + any(blanks) + (left > 1 || trial % 2 ? any(ends) : u"");
    }
    std::string little;
    std::string big;
    for (const char16_t unit : typed) {
      little += little_endian(unit, 2);
      big += big_endian(unit, 2);
    }
    const std::string marked = std::filesystem::path(typed).string();
    for (const std::string& bytes : {little, big, marked, marked.substr(3)}) {
      REQUIRE(texts_of(bytes) == wanted);
    }
  }
}

TEST_CASE("text: older encodings, line numbers, and files that are no text") {
  CHECK(texts_of("for\xEAt \x80\n") == std::vector<std::string>{"forêt €"});
  check_mentions(refusal([] { texts_of(std::string("a\0\n\0b\0", 6)); }), {"save it as UTF-8"});
  const Scratch folder;
  CHECK(read_lines(put(folder / "a.txt", "a\r\n\r\n\nb")).at(1).number == 4);
  put(folder / "a.txt", png_file(Mask({1, 1})));
  check_mentions(refusal([&] { read_lines(folder / "a.txt"); }), {"a.txt", "not a text file"});
}

TEST_CASE("text: accents are joined in every script, and other bytes stay") {
  CHECK(detail::composed("\u1100\u1161\u11BC") == "\uAC15");   // Korean
  CHECK(detail::composed("vie\u0323\u0302t") == "vi\u1EC7t");  // Vietnamese
  CHECK(detail::composed("\u03B1\u0301") == "\u03AC");         // Greek
  CHECK(detail::composed("donn\xE9"
                         "es") ==
        "donn\xE9"
        "es");
}

TEST_CASE("find_images: at any depth, in bytewise order, without clutter") {
  const Scratch folder;
  for (const char* name : {"b.PNG", "a/c.jpeg", "Z.tif", "._b.png", ".git/x.png", "notes.txt"}) {
    put(folder / name, "");
  }
  CHECK(find_images(folder.path()) ==
        std::vector{folder / "Z.tif", folder / "a/c.jpeg", folder / "b.PNG"});
}
