#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace encoding::detail {

/// A combining mark, and pairs of a letter without and with it.
struct Accent {
  std::string_view mark;
  std::string_view letters;
};

inline constexpr auto accents = std::to_array<Accent>({
    {"\u0300", "AÀEÈIÌOÒUÙaàeèiìoòuù"},
    {"\u0301", "AÁEÉIÍOÓUÚYÝaáeéiíoóuúyýCĆcćLĹlĺNŃnńRŔrŕSŚsśZŹzź"},
    {"\u0302", "AÂEÊIÎOÔUÛaâeêiîoôuûCĈcĉGĜgĝHĤhĥJĴjĵSŜsŝWŴwŵYŶyŷ"},
    {"\u0303", "AÃNÑOÕaãnñoõIĨiĩUŨuũ"},
    {"\u0304", "AĀaāEĒeēIĪiīOŌoōUŪuū"},
    {"\u0306", "AĂaăEĔeĕGĞgğIĬiĭOŎoŏUŬuŭИЙий"},
    {"\u0307", "CĊcċEĖeėGĠgġIİZŻzż"},
    {"\u0308", "AÄEËIÏOÖUÜaäeëiïoöuüyÿYŸЕЁеёІЇії"},
    {"\u030A", "AÅaåUŮuů"},
    {"\u030B", "OŐoőUŰuű"},
    {"\u030C", "CČcčDĎdďEĚeěLĽlľNŇnňRŘrřSŠsšTŤtťZŽzž"},
    {"\u0326", "SȘsșTȚtț"},
    {"\u0327", "CÇcçGĢgģKĶkķLĻlļNŅnņRŖrŗSŞsşTŢtţ"},
    {"\u0328", "AĄaąEĘeęIĮiįUŲuų"},
    {"\u3099", "かがきぎくぐけげこごさざしじすずせぜそぞただちぢつづてでとどはばひびふぶへべほぼ"},
    {"\u3099", "うゔゝゞカガキギクグケゲコゴサザシジスズセゼソゾタダチヂツヅテデトドハバヒビフブ"},
    {"\u3099", "ヘベホボウヴワヷヰヸヱヹヲヺヽヾ"},
    {"\u309A", "はぱひぴふぷへぺほぽハパヒピフプヘペホポ"},
});

/// Joins letters with their accents, which macOS keeps apart in file names, so that a name equals
/// the same name typed. It knows the European Latin and Cyrillic letters, and kana.
inline std::string composed(std::string_view text) {
  const auto take_letter = [](std::string_view& rest) {
    std::size_t length = 1;
    while (length < rest.size() && (rest[length] & 0xC0) == 0x80) ++length;
    const std::string_view letter = rest.substr(0, length);
    rest.remove_prefix(length);
    return letter;
  };
  if (std::ranges::none_of(text, [](unsigned char byte) { return byte >= 0x80; })) {
    return std::string(text);
  }
  std::string result;
  while (!text.empty()) {
    std::string_view letter = take_letter(text);
    for (const Accent& accent : accents) {
      if (!text.starts_with(accent.mark)) continue;
      for (std::string_view pairs = accent.letters; !pairs.empty();) {
        const bool fits = take_letter(pairs) == letter;
        const std::string_view joined = take_letter(pairs);
        if (!fits) continue;
        letter = joined;
        text.remove_prefix(accent.mark.size());
        break;
      }
    }
    result += letter;
  }
  return result;
}

}  // namespace encoding::detail
