#pragma once

// Takes the place of Thrust's header.

namespace thrust {

template <class T>
class counting_iterator {  // NOLINT(readability-identifier-naming)
 public:
  explicit counting_iterator(T first) : first_(first) {}
  T operator[](T offset) const { return first_ + offset; }

 private:
  T first_;
};

}  // namespace thrust
