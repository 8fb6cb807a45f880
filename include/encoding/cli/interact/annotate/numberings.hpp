#pragma once

#include <httplib.h>

#include <map>
#include <string>

#include "encoding/interactive/annotation_folder.hpp"

namespace encoding::detail::program::interact {

/// The class lists that pages were sent, by which a save tells what its numbers meant.
class Numberings {
 public:
  /// Returns the list's id, which the page sends back as X-Numbering, or in a GET's query.
  std::string add(const Names& classes) {
    latest_ = classes;
    return lists_.try_emplace(id_of(classes), classes).first->first;
  }

  /// A request that names no list means the latest. One from before a restart is known if the list
  /// has only grown since.
  [[nodiscard]] Names of(const httplib::Request& request, Names current) const {
    const std::string id = request.has_param("numbering") ? request.get_param_value("numbering")
                                                          : request.get_header_value("X-Numbering");
    if (id.empty()) return latest_;
    if (const auto found = lists_.find(id); found != lists_.end()) return found->second;
    while (!current.empty() && id_of(current) != id) current.pop_back();
    require(!current.empty(),
            "the class list has changed since this page read it; put it back, or reload");
    return current;
  }

 private:
  static std::string id_of(const Names& classes) {
    Digest digest;
    for (const std::string& name : classes) digest.add(name);
    return digest.hex();
  }

  std::map<std::string, Names> lists_;
  Names latest_;
};

}  // namespace encoding::detail::program::interact
