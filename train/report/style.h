#pragma once

#include <string_view>

namespace lockstep {

/// How many colours, the classes c0 and up, the style has.
inline constexpr int page_colors = 10;

inline constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --faint: #667085;
  --line: #e4e7ec }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef; --faint: #98a2b3; --line: #2f3744 } }
.c0 { --c: #3b76d9 } .c1 { --c: #ee8a26 } .c2 { --c: #1fa588 } .c3 { --c: #dd4b5c }
.c4 { --c: #8e63ce } .c5 { --c: #3fb6dc } .c6 { --c: #c2a81c } .c7 { --c: #e377bd }
.c8 { --c: #96674a } .c9 { --c: #7d8797 }
body { margin: 0 auto; padding: 28px 24px 48px; max-width: 1320px; background: var(--page);
  color: var(--ink); font: 14px/1.45 system-ui, sans-serif }
h1 { margin: 0; font-size: 26px } h2 { margin: 32px 0 12px; font-size: 18px }
h3 { margin: 0; font-size: 14px } h1, h2 { overflow-wrap: anywhere }
a { color: inherit; text-decoration: none } a:hover { text-decoration: underline }
small, .remark, th, summary { color: var(--faint); font-size: 12px; font-weight: 400 }
.remark { margin: 2px 0 10px } .ends { display: flex; justify-content: space-between }
summary { cursor: pointer; padding: 6px 0 } pre { margin: 4px 0; font-size: 12px }
.cards { display: flex; flex-wrap: wrap; gap: 14px; margin-top: 14px }
.card { flex: 1 1 360px; min-width: 0; box-sizing: border-box; padding: 14px 16px; overflow-x: auto;
  background: var(--card); border: 1px solid var(--line); border-radius: 10px }
.card.wide { flex-basis: 100% }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(360px, 100%), 1fr)) }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 7px; text-align: right; white-space: nowrap }
td { border-top: 1px solid var(--line) }
.name { text-align: left; max-width: 12em; overflow: hidden; text-overflow: ellipsis }
td.name:hover { white-space: normal; overflow-wrap: anywhere }
.runs .name { max-width: 22em } .runs td { padding-block: 7px }
.fill { width: 45%; min-width: 40px }
.key::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px;
  border-radius: 3px; background: var(--c) }
.remark .key { margin-right: 8px }
.state { padding: 2px 9px; border-radius: 10px; font-size: 12px;
  background: color-mix(in srgb, var(--c) 22%, transparent) }
.bar { display: flex; height: 12px; overflow: hidden; border-radius: 3px; background: var(--line) }
.bar i { background: var(--c) }
.strip { display: block; width: 100%; height: 120px; shape-rendering: crispEdges }
.strip path { fill: var(--c) }
.chart { display: block; width: 100% } .chart text { fill: var(--faint); font-size: 11px }
.x { text-anchor: middle } .y { text-anchor: end; dominant-baseline: middle }
.grid { stroke: var(--line) } .series { fill: var(--c) } polygon { opacity: .14 }
polyline { fill: none; stroke: var(--c); stroke-width: 1.6; stroke-linejoin: round }
.chart:has(.series:hover) .series:not(:hover) { opacity: .15 }
.matrix { width: auto; margin: auto; font-size: 11px }
.matrix td { min-width: 26px; height: 26px; padding: 0 2px; text-align: center;
  border: 1px solid var(--line); background: color-mix(in srgb, var(--c) var(--heat), transparent) }
.matrix .name { text-align: right; padding-block: 0 }
.guess { padding: 4px 0; vertical-align: bottom }
.guess div { max-height: 10em; margin: auto; overflow: hidden; text-overflow: ellipsis;
  writing-mode: vertical-rl; rotate: 180deg }
.guess div.short { writing-mode: initial; rotate: none; text-align: center }
)";

}  // namespace lockstep
