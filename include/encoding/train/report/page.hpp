#pragma once

// The frame and the style of a report. It has no script, and its policy lets it load nothing.

#include <string>
#include <string_view>

#include "encoding/train/report/html.hpp"

namespace encoding::detail {

inline constexpr std::string_view report_style = R"(
:root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b1f24;--faint:#59626d;
--rule:#dfe3e8;--c0:#1f6fd0;--c1:#c25a00;--c2:#0b8565;--c3:#a04bb5}
@media (prefers-color-scheme:dark){:root{--page:#111418;--card:#1b2027;--ink:#e6e9ed;
--faint:#9da7b3;--rule:#323a45;--c0:#5ea3f5;--c1:#f09442;--c2:#43c9a2;--c3:#cf8ce0}}
*{box-sizing:border-box}
body{margin:0 auto;padding:16px;max-width:1200px;background:var(--page);color:var(--ink);
font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:1.5em;margin:.3em 0}h2{font-size:1.15em;margin:1.5em 0 .4em}
p{margin:.3em 0}.faint,thead{color:var(--faint)}
figure,.card,pre{margin:0;padding:12px;background:var(--card);border:1px solid var(--rule);
border-radius:8px;min-width:0}
pre{white-space:pre-wrap}summary{margin:1.5em 0 .5em;cursor:pointer}
.cards{display:grid;gap:12px;margin-top:12px;
grid-template-columns:repeat(auto-fill,minmax(min(340px,100%),1fr))}
.c0{--c:var(--c0)}.c1{--c:var(--c1)}.c2{--c:var(--c2)}.c3{--c:var(--c3)}
figcaption .label{display:inline-block;margin-left:.6em}
.label i{display:inline-block;width:.75em;height:.75em;margin-right:.35em;border-radius:2px;
background:var(--c);outline:1px solid var(--rule)}
svg{display:block}.chart svg{width:100%;margin-top:6px;overflow:visible}
.chart text{fill:var(--faint);font-size:12px}.rule{stroke:var(--rule)}
polyline{fill:none;stroke:var(--c);stroke-width:1.6;stroke-linejoin:round}
polygon{fill:var(--c);opacity:.18}circle{fill:var(--c)}
table{border-collapse:collapse}.list{width:100%;font-variant-numeric:tabular-nums}
.list td,.list th{padding:2px 5px;text-align:left;font-weight:400}
.list .n{text-align:right;white-space:nowrap}.list .bar{width:30%}
.bar i{display:block;height:.7em;border-radius:2px;background:var(--c0)}
.scroll{overflow:auto;max-height:85vh}
.matrix{padding:0}.matrix td,.matrix th{padding:0;vertical-align:top}
.matrix th{position:sticky;background:var(--card);font-size:12px;font-weight:400}
.matrix thead th{top:0;z-index:1;color:var(--ink)}.matrix th:first-child{left:0}
.matrix thead th:first-child{z-index:2}
.matrix th div{line-height:var(--cell);padding-inline:5px;max-inline-size:min(150px,28vw);
overflow:hidden;white-space:nowrap;text-overflow:ellipsis;text-align:right}
.matrix .across{display:flex;align-items:end}
.matrix .across div{writing-mode:vertical-rl;rotate:180deg;text-align:left;flex:none}
.matrix svg{background:linear-gradient(var(--rule) 1px,#0000 0),
linear-gradient(90deg,var(--rule) 1px,#0000 0);background-size:var(--cell) var(--cell)}
.matrix rect{fill:var(--c1)}.matrix .hit{fill:var(--c0)}
.matrix text{font-size:.36px;text-anchor:middle;fill:var(--ink);pointer-events:none}
.example{margin-top:12px}
.panels{display:grid;gap:8px;grid-template-columns:repeat(4,1fr);margin-top:8px;color:var(--faint)}
.panels span{display:block;position:relative;background:var(--photo) 0 0/100% 100%;
aspect-ratio:var(--shape);width:min(100%,calc(340px*var(--shape)))}
.panels img{position:absolute;width:100%;height:100%;image-rendering:pixelated}
.panels span:hover img{opacity:0}
@media (max-width:640px){body{padding:8px}.panels{grid-template-columns:1fr 1fr}
.list{font-size:13px}.list .bar{display:none}}
)";

inline std::string report_page(std::string_view title, std::string_view body) {
  const std::string heading = escape_html(title);
  return text(
      "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
      "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
      "<meta http-equiv=Content-Security-Policy "
      "content=\"default-src 'none';style-src 'unsafe-inline';img-src data:\">\n<title>",
      heading, "</title>\n<style>", report_style, "</style>\n<h1>", heading, "</h1>\n", body,
      "</html>\n");
}

}  // namespace encoding::detail
