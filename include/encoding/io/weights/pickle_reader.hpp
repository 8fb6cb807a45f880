#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/io/weights/pickle.hpp"

namespace encoding::detail {

/// Reads one pickle of any protocol, executing nothing. The source has `read(bytes)`,
/// `read_text(length)`, and `damaged(parts...)` and `over_limit(parts...)`, which throw.
template <class Source>
class PickleReader {
 public:
  static Pickle read(Source& source) {
    PickleReader reader(source);
    for (int opcode = reader.byte(); opcode != '.'; opcode = reader.byte()) {
      if (!reader.push_plain(opcode) && !reader.compose(opcode) && !reader.rearrange(opcode)) {
        source.damaged("its pickle has the unknown opcode ", opcode);
      }
    }
    reader.pickle_.root = &reader.pop();
    return std::move(reader.pickle_);
  }

 private:
  using Kind = Pickled::Kind;
  using Values = std::vector<const Pickled*>;
  static constexpr int deepest = 1000;
  static constexpr std::size_t most_values = 10'000'000;

  explicit PickleReader(Source& source) : source_(source) {}

  // The three tables name opcodes as Python's pickletools does. They return whether they know one.
  // clang-format off
  bool push_plain(int opcode) {
    switch (opcode) {
      case 'N':  push(Kind::none); break;                                             // NONE
      case 0x88: push(Kind::boolean).integer = 1; break;                              // NEWTRUE
      case 0x89: push(Kind::boolean); break;                                          // NEWFALSE
      case 'K':  push_integer(1, Sign::absent); break;                                // BININT1
      case 'M':  push_integer(2, Sign::absent); break;                                // BININT2
      case 'J':  push_integer(4, Sign::present); break;                               // BININT
      case 0x8A: push_integer(number(1), Sign::present); break;                       // LONG1
      case 0x8B: push_integer(number(4), Sign::present); break;                       // LONG4
      case 'I':
      case 'L':  push_decimal(Kind::integer, &Pickled::integer); break;               // INT, LONG
      case 'F':  push_decimal(Kind::real, &Pickled::real); break;                     // FLOAT
      case 'G':  push_real(); break;                                                  // BINFLOAT
      case 0x8C: case 'U': push_text(Kind::text, number(1)); break;    // SHORT_BINUNICODE, -STRING
      case 'X':  case 'T': push_text(Kind::text, number(4)); break;    // BINUNICODE, BINSTRING
      case 0x8D: push_text(Kind::text, number(8)); break;              // BINUNICODE8
      case 'C':  push_text(Kind::opaque, number(1)); break;            // SHORT_BINBYTES
      case 'B':  push_text(Kind::opaque, number(4)); break;            // BINBYTES
      case 0x8E: case 0x96: push_text(Kind::opaque, number(8)); break; // BINBYTES8, BYTEARRAY8
      case 'c':  push_global_from_lines(); break;                      // GLOBAL
      case ']':  case ')': case 0x8F: push(Kind::list); break;         // EMPTY_LIST, -TUPLE, -SET
      case '}':  push(Kind::dict); break;                              // EMPTY_DICT
      default:   return false;
    }
    return true;
  }

  bool compose(int opcode) {
    switch (opcode) {
      case 0x85: case 0x86: case 0x87: push_list(pop(opcode - 0x84)); break;  // TUPLE1 to TUPLE3
      case 't':  case 'l':  case 0x91: push_list(pop_to_mark()); break;  // TUPLE, LIST, FROZENSET
      case 'a':  append(pop(1)); break;                                  // APPEND
      case 'e':  case 0x90: append(pop_to_mark()); break;                // APPENDS, ADDITEMS
      case 's':  set_items(pop(2)); break;                               // SETITEM
      case 'u':  set_items(pop_to_mark()); break;                        // SETITEMS
      case 'R':  case 0x81: push_object(pop(2)); break;                  // REDUCE, NEWOBJ
      case 0x92: push_object(pop(3)); break;                             // NEWOBJ_EX
      case 'o':  pop_to_mark(); push(Kind::object); break;               // OBJ
      case 0x93: push_global(pop(2)); break;                             // STACK_GLOBAL
      case 'b':  set_state(pop()); break;                                // BUILD
      case 'Q':  push_persistent(pop()); break;                          // BINPERSID
      default:   return false;
    }
    return true;
  }

  bool rearrange(int opcode) {
    switch (opcode) {
      case 0x80: number(1); break;                  // PROTO
      case 0x95: number(8); break;                  // FRAME
      case '(':  mark(); break;                     // MARK
      case '0':  pop(); break;                      // POP
      case '1':  pop_to_mark(); break;              // POP_MARK
      case 'q':  remember(number(1)); break;        // BINPUT
      case 'r':  remember(number(4)); break;        // LONG_BINPUT
      case 0x94: remember(memo_.size()); break;     // MEMOIZE
      case 'h':  recall(number(1)); break;          // BINGET
      case 'j':  recall(number(4)); break;          // LONG_BINGET
      default:   return false;
    }
    return true;
  }
  // clang-format on

  std::uint64_t number(std::size_t bytes) {
    std::uint64_t value = 0;
    source_.read(std::as_writable_bytes(std::span(&value, 1)).first(bytes));
    return value;
  }
  int byte() { return static_cast<int>(number(1)); }
  std::string line() {
    std::string letters;
    for (int letter = byte(); letter != '\n'; letter = byte()) letters += static_cast<char>(letter);
    return letters;
  }

  Pickled& push(Kind kind) {
    if (pickle_.values.size() == most_values) {
      source_.over_limit("its pickle has too many values; the limit is ", most_values);
    }
    Pickled& value = pickle_.values.emplace_back();
    value.kind = kind;
    stack_.push_back(&value);
    return value;
  }

  enum class Sign : bool { absent, present };
  void push_integer(std::uint64_t bytes, Sign sign) {
    if (bytes > 8) {
      push_text(Kind::opaque, bytes);
      return;
    }
    const auto value = static_cast<Index>(number(bytes));
    const std::uint64_t spare = sign == Sign::present ? (64 - 8 * bytes) % 64 : 0;
    push(Kind::integer).integer = (value << spare) >> spare;
  }
  void push_real() { push(Kind::real).real = std::bit_cast<double>(__builtin_bswap64(number(8))); }
  template <class Number>
  void push_decimal(Kind kind, Number Pickled::* field) {
    const std::string digits = line();
    Number value = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    push(parsed.ec == std::errc() ? kind : Kind::opaque).*field = value;
  }
  void push_text(Kind kind, std::uint64_t length) {
    std::string bytes = source_.read_text(length);
    push(kind).text = kind == Kind::text ? std::move(bytes) : std::string();
  }
  void push_global_from_lines() {
    const std::string module = line();
    push(Kind::global).text = module + '.' + line();
  }
  void push_global(const Values& parts) {
    constexpr std::size_t longest = 64;  // The parts may be long and used many times.
    push(Kind::global).text =
        parts[0]->text.substr(0, longest) + '.' + parts[1]->text.substr(0, longest);
  }
  void push_list(const Values& items) {
    push(Kind::list);
    append(items);
  }
  void push_persistent(const Pickled& reference) {
    Pickled& value = push(Kind::persistent);
    value.arguments = contain(value, &reference);
  }
  void push_object(const Values& call) {
    Pickled& object = push(Kind::object);
    object.maker = call[0];
    object.arguments = contain(object, call[1]);
  }

  void append(const Values& items) {
    Pickled& list = top();
    for (const Pickled* item : items) list.items.push_back(contain(list, item));
  }
  void set_items(const Values& pairs) {
    Pickled& dict = top();
    if (pairs.size() % 2 != 0) source_.damaged("its pickle has a key without a value");
    for (std::size_t i = 0; i < pairs.size(); i += 2) {
      dict.entries.emplace_back(pairs[i], contain(dict, pairs[i + 1]));
    }
  }
  void set_state(const Pickled& state) { top().state = contain(top(), &state); }

  const Pickled* contain(Pickled& outer, const Pickled* inner) {
    outer.nesting = std::max(outer.nesting, inner->nesting + 1);
    check_nesting(outer.nesting);
    return inner;
  }
  void check_nesting(Index depth) const {
    if (depth > deepest) {
      source_.over_limit("its pickle is nested at least ", depth, " deep; the limit is ", deepest);
    }
  }

  Pickled& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) lacks_value();
    return *stack_.back();
  }
  const Pickled& pop() {
    const Pickled& value = top();
    stack_.pop_back();
    return value;
  }
  Values pop(Index count) {
    Values values(static_cast<std::size_t>(count));
    while (count > 0) values[--count] = &pop();
    return values;
  }
  void mark() {
    marks_.push_back(stack_.size());
    check_nesting(std::ssize(marks_));
  }
  Values pop_to_mark() {
    if (marks_.empty()) lacks_value();
    Values values = pop(static_cast<Index>(stack_.size() - marks_.back()));
    marks_.pop_back();
    return values;
  }
  void remember(std::uint64_t key) { memo_[key] = &top(); }
  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) lacks_value();
    stack_.push_back(found->second);
  }
  [[noreturn]] void lacks_value() const {
    source_.damaged("its pickle uses a value that it has not made");
  }

  Source& source_;
  Pickle pickle_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, Pickled*> memo_;
};

template <class Source>
Pickle read_pickle(Source& source) {
  return PickleReader<Source>::read(source);
}

}  // namespace encoding::detail
