#pragma once

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <filesystem>
#include <memory>

namespace encoding {

/// Whether a file is a TIFF that places its pixels on a map. Only its header is read.
inline bool is_geotiff(const std::filesystem::path& path) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  const auto keep_quiet = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_quiet, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_quiet, nullptr);
  const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFOpenExt(path.c_str(), "rmD", options.get()),
                                                    TIFFClose);
  if (!tiff) return false;
  // ModelPixelScale, ModelTiepoint, ModelTransformation and GeoKeyDirectory. libtiff does not know
  // these tags, so it has a field for one only if the file has the tag.
  return std::ranges::any_of(std::array{33550U, 33922U, 34264U, 34735U}, [&](unsigned tag) {
    return TIFFFindField(tiff.get(), tag, TIFF_ANY) != nullptr;
  });
}

}  // namespace encoding
