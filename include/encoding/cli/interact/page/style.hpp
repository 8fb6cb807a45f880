#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The page's looks. No message changes the stage's size, which would move the picture under a
/// stroke.
inline constexpr std::string_view style = R"css(
:root { color-scheme: dark; font: 14px system-ui, sans-serif; accent-color: #6cb2ff;
        --faint: #a4aab3; --bad: #ff8a80; --chosen: #27496f; }
body { display: flex; height: 100vh; margin: 0; background: #17191c; color: #e4e6e9; }

aside { display: flex; flex: 0 0 210px; flex-direction: column; gap: 8px; min-width: 0;
        padding: 10px; overflow-y: auto; background: #22252a; }
aside p { margin: 0; color: var(--faint); }
aside > label { display: flex; justify-content: space-between; white-space: nowrap; }
input[type=range] { width: 110px; }
button, #new-class { padding: 6px 4px; border: 1px solid #454b54; border-radius: 4px;
                     background: #30343b; color: inherit; font: inherit; white-space: nowrap; }
#new-class { flex: 3; width: 0; background: #17191c; }
button:hover:enabled { border-color: var(--faint); }
button:disabled { opacity: 0.4; }
button[aria-pressed=true] { border-color: #6cb2ff; background: var(--chosen); }
kbd { padding: 0 3px; border-radius: 3px; background: #0005; color: #c3c8cf; font-size: 11px; }
.row { display: flex; gap: 6px; }
.row > * { flex: 1; min-width: 0; }
.grid { display: grid; grid-template-columns: 1fr 1fr; gap: 6px; }

#pictures { flex: 1 0 120px; overflow-y: auto; background: #17191c; user-select: none; }
#pictures > div { content-visibility: auto; contain-intrinsic-height: auto 2400px; }
[role=option] { position: relative; padding: 3px 4px 3px 22px; overflow: hidden; line-height: 18px;
                text-overflow: ellipsis; white-space: nowrap; cursor: pointer; }
[role=option]:hover { background: #30343b; }
[role=option][aria-selected=true] { background: var(--chosen); }
[role=option]::before { position: absolute; left: 5px; color: var(--faint); content: '\25CB'; }
[role=option].saved::before { color: #69f0ae; content: '\2713'; }
[role=option].damaged::before { color: var(--bad); content: '\2715'; }
[role=option] small { float: right; margin-left: 4px; color: #6cb2ff; }
[role=option] p { color: var(--bad); font-size: 12px; line-height: 15px; white-space: normal;
                  overflow-wrap: anywhere; }

#learning > * + * { margin-top: 6px; overflow-wrap: anywhere; }
#proposal { color: #ffd54f; }
#proposal button { padding: 3px 8px; color: #e4e6e9; }
main:has(#proposal:not([hidden])) #stage { outline: 2px solid #ffd54f; outline-offset: -2px; }

#classes { flex: 1 0 80px; overflow-y: auto; }
#classes label { display: block; padding: 3px; border-left: 14px solid; overflow-wrap: anywhere; }
#classes label:has(:checked) { background: var(--chosen); }

main { position: relative; display: flex; flex: 1; flex-direction: column; min-width: 0; }
header, footer { display: flex; flex: 0 0 34px; gap: 16px; align-items: center;
                 justify-content: space-between; padding: 0 12px; white-space: nowrap; }
footer { color: var(--faint); font-size: 12px; font-variant-numeric: tabular-nums; }
#name, #hint { overflow: hidden; text-overflow: ellipsis; }
#status.error, #status.waiting { position: absolute; z-index: 1; top: 34px; right: 0; left: 0;
    padding: 8px 12px; background: var(--chosen); white-space: normal; overflow-wrap: anywhere; }
#status.waiting { pointer-events: none; }
#status.error { background: #7a231d; }

#stage { position: relative; flex: 1; overflow: hidden; background: #0e0f11; cursor: crosshair;
         touch-action: none; user-select: none; }
#stage > * { position: absolute; width: 100%; height: 100%; pointer-events: none; }
.busy #stage:not(.painting, .panning) { cursor: progress; }
#stage.panning { cursor: grab; }
#frame, #marks { fill: none; }
#marks { stroke: white; stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round; }
#marks .shadow { stroke: #000a; stroke-width: 3.5; }
#marks .positive { fill: #00c853; }
#marks .negative { fill: #e53935; }
#marks .corner { fill: white; stroke: black; stroke-width: 1; }
#marks .pending { opacity: 0.55; }

#shortcuts { position: absolute; z-index: 2; right: 8px; bottom: 42px; padding: 4px 12px 10px;
             border: 1px solid #454b54; border-radius: 6px; background: #22252af2;
             font-size: 13px; }
#shortcuts th { padding-top: 6px; text-align: left; }
#shortcuts td:first-child { padding-right: 16px; color: var(--faint); }
)css";

}  // namespace encoding::detail::program::interact::page
