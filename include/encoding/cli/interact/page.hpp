#pragma once

// The annotation page. Names of files and classes reach it as JSON, and are only ever set as text.
// Its scripts are ES modules: start with page/start.hpp, page/state.hpp and page/label_map.hpp.

#include <array>
#include <string_view>

#include "encoding/cli/interact/page/brush.hpp"
#include "encoding/cli/interact/page/class_list.hpp"
#include "encoding/cli/interact/page/commands.hpp"
#include "encoding/cli/interact/page/controls.hpp"
#include "encoding/cli/interact/page/dom.hpp"
#include "encoding/cli/interact/page/keys.hpp"
#include "encoding/cli/interact/page/label_layer.hpp"
#include "encoding/cli/interact/page/label_map.hpp"
#include "encoding/cli/interact/page/learning.hpp"
#include "encoding/cli/interact/page/marks.hpp"
#include "encoding/cli/interact/page/markup.hpp"
#include "encoding/cli/interact/page/navigation.hpp"
#include "encoding/cli/interact/page/picture_layer.hpp"
#include "encoding/cli/interact/page/picture_list.hpp"
#include "encoding/cli/interact/page/pointer.hpp"
#include "encoding/cli/interact/page/polygon.hpp"
#include "encoding/cli/interact/page/progress.hpp"
#include "encoding/cli/interact/page/prompts.hpp"
#include "encoding/cli/interact/page/saver.hpp"
#include "encoding/cli/interact/page/server.hpp"
#include "encoding/cli/interact/page/shapes.hpp"
#include "encoding/cli/interact/page/start.hpp"
#include "encoding/cli/interact/page/state.hpp"
#include "encoding/cli/interact/page/style.hpp"
#include "encoding/cli/interact/page/undo_history.hpp"
#include "encoding/cli/interact/page/viewport.hpp"

namespace encoding::detail::program::interact {

struct PageFile {
  std::string_view name;  ///< Its path below the page's address; empty for the page itself.
  std::string_view content;
  const char* type;
};

constexpr PageFile page_script(std::string_view name, std::string_view content) {
  return {name, content, "text/javascript"};
}

inline constexpr std::array page_files{
    PageFile{"", page::markup, "text/html; charset=utf-8"},
    PageFile{"page.css", page::style, "text/css"},
    page_script("start.js", page::start_js),
    page_script("brush.js", page::brush_js),
    page_script("class_list.js", page::class_list_js),
    page_script("commands.js", page::commands_js),
    page_script("controls.js", page::controls_js),
    page_script("dom.js", page::dom_js),
    page_script("keys.js", page::keys_js),
    page_script("label_layer.js", page::label_layer_js),
    page_script("label_map.js", page::label_map_js),
    page_script("learning.js", page::learning_js),
    page_script("marks.js", page::marks_js),
    page_script("navigation.js", page::navigation_js),
    page_script("picture_layer.js", page::picture_layer_js),
    page_script("picture_list.js", page::picture_list_js),
    page_script("pointer.js", page::pointer_js),
    page_script("polygon.js", page::polygon_js),
    page_script("progress.js", page::progress_js),
    page_script("prompts.js", page::prompts_js),
    page_script("saver.js", page::saver_js),
    page_script("server.js", page::server_js),
    page_script("shapes.js", page::shapes_js),
    page_script("state.js", page::state_js),
    page_script("undo_history.js", page::undo_history_js),
    page_script("viewport.js", page::viewport_js),
};

}  // namespace encoding::detail::program::interact
