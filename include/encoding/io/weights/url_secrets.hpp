#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace encoding::detail {

/// A URL that may be shown: it has lost its user, password and query. A password that was not
/// escaped may hold any of "/?#@", so everything up to the last '@' goes.
inline std::string without_secrets(std::string_view url) {
  const std::size_t letters = std::min(url.find_first_of(":/?#@"), url.size());
  const std::string_view scheme =
      url.substr(0, url.substr(letters).starts_with("://") ? letters + 3 : 0);
  const std::size_t query = url.find_first_of("?#");
  const std::size_t at = url.rfind('@');
  if (at == std::string_view::npos) return std::string(url.substr(0, query));
  // After a '?', the '@' may belong to a query, and then what follows it is secret too.
  if (query < at) return std::string(scheme) + "...";
  return std::string(scheme).append(url.substr(at + 1, std::min(query, url.size()) - at - 1));
}

}  // namespace encoding::detail
