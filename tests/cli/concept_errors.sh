#!/usr/bin/env bash
# Breaks each concept, and checks that the first lines of the compiler's error name the requirement.
set -euo pipefail

first_lines=6
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# EXPECT is an error of its own, which parts the cases in the compiler's output.
source=$(
  cat <<'EOF'
#include "encoding/models/segmenter.hpp"
#include "encoding/nn/sequential.hpp"
using namespace encoding;
#define EXPECT(words) static_assert(false, "expect<" words ">")

template <class In, class Out>
struct Maps {
  template <Backend B> Out operator()(Tape<B>&, const In&);
};
template <class In, class Out>
struct Part : Maps<In, Out> {
  void visit(const Visitor&);
};
struct Body : Part<Variable, Features> {
  FeatureChannels channels() const;
};
struct Top : Part<Features, HeadOutput> {};

struct NoVisit : Maps<Variable, Variable> {};
struct NoVariable : Part<Variable, Tensor> {};
struct NoWidth : Part<Variable, Variable> { NoWidth(); };
struct NoChannels : Part<Variable, Features> {};
struct NoFeatures : Part<Variable, Variable> {};
struct NoOutput : Part<Features, Variable> {};

EXPECT("needs a public `void visit");
Sequential a{Relu{}, NoVisit{}};
EXPECT("a Module needs a public `template <Backend B> Variable operator");
Sequential b{Relu{}, NoVariable{}};
EXPECT("a Backbone needs a public `FeatureChannels channels");
Segmenter c(NoChannels{}, Top{});
EXPECT("a Backbone needs a public `template <Backend B> Features operator");
Segmenter d(NoFeatures{}, Top{});
EXPECT("a Head needs a public `template <Backend B> HeadOutput operator");
Segmenter e(Body{}, NoOutput{});
EXPECT("Visitable");
using F = Sequential<Relu, NoVisit, Relu>;
EXPECT("ConstructibleFromChannelCount");
using G = ConvUnit<NoWidth>;
EXPECT("HasFeatureChannels");
using H = Segmenter<NoChannels, Top>;
EXPECT("MapsFeaturesToHeadOutputOnAnyTape");
static_assert(Head<NoOutput>);
EOF
)
cases=$(grep -c '^EXPECT' <<<"$source")

status=77
for compiler in g++ clang++-19; do
  command -v $compiler >/dev/null || continue
  flags=(-fno-diagnostics-show-caret)
  [[ $compiler == g++ ]] || flags=(-fno-caret-diagnostics -ferror-limit=0)
  errors=$(LC_ALL=C $compiler -std=c++20 -fsyntax-only "${flags[@]}" -I"$root/include" -xc++ - \
    <<<"$source" 2>&1 || true)
  if awk -v most=$first_lines -v cases="$cases" '
      match($0, /expect<.*>/) { words = substr($0, RSTART + 7, RLENGTH - 8); line = 0; next }
      /^(In file included| +from )|macro .EXPECT/ { next }
      words != "" && ++line <= most && index($0, words) { print "line " line ": " words; ++named; words = "" }
      END { exit named != cases }' <<<"$errors"; then
    [[ $status == 1 ]] || status=0
  else
    printf '%s\n%s: not all %s cases name their requirement\n' "$errors" $compiler "$cases"
    status=1
  fi
done
exit $status
