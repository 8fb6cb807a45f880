#pragma once

#include <map>
#include <string>
#include <utility>

#include "encoding/core/profile.hpp"
#include "support/backend.hpp"

namespace encoding::testing {

/// A context that counts its kernel launches.
struct CountingContext {
  Profile profile;
  TestContext context{{.profile = &profile}};

  /// The launches since the last call, as "Copy 2, Fill 1".
  std::string launches() {
    context.backend().synchronize();
    std::map<std::string, Index> counts;
    for (const auto& [name, totals] : std::exchange(profile, {})) {
      counts[name.substr(0, name.find(" ("))] += totals.launches;  // whatever the algorithm
    }
    std::string list;
    for (const auto& [name, count] : counts) {
      list += detail::text(list.empty() ? "" : ", ", name, " ", count);
    }
    return list;
  }
};

}  // namespace encoding::testing
