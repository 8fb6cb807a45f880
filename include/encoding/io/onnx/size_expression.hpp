#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/core/axis.hpp"
#include "encoding/core/error.hpp"

namespace encoding::detail::onnx {

/// A whole number as a function of the images' shape: a polynomial in their sides and in quotients
/// that are rounded down. It is kept in a normal form, in which any chain of convolutions and pools
/// is one quotient, so that equal lengths nearly always compare equal.
class SizeExpression {
 public:
  /// A side of the images, or a quotient.
  struct Factor {
    std::string text;
    Axis side = Axis::batch;
    std::shared_ptr<const SizeExpression> dividend{};
    std::shared_ptr<const SizeExpression> divisor{};

    bool operator==(const Factor& other) const { return text == other.text; }
    auto operator<=>(const Factor& other) const { return text <=> other.text; }
  };
  using Product = std::vector<Factor>;  // sorted
  using Terms = std::map<Product, Index>;

  SizeExpression(Index constant = 0) { add({}, constant); }  // NOLINT(*-explicit-constructor)

  static SizeExpression side(Axis axis) {
    return of({std::string(1, "NHWC"[static_cast<int>(axis)]), axis});
  }

  /// Each product with its coefficient, which is never 0.
  [[nodiscard]] const Terms& terms() const { return terms_; }

  [[nodiscard]] std::optional<Index> constant() const {
    if (terms_.empty()) return 0;
    if (!terms_.rbegin()->first.empty()) return std::nullopt;
    return terms_.begin()->second;
  }

  [[nodiscard]] Index at(const Shape& images) const {
    Index sum = 0;
    for (const auto& [product, coefficient] : terms_) {
      Index term = coefficient;
      for (const Factor& factor : product) {
        term *= factor.dividend ? floor_div(factor.dividend->at(images),
                                            max_of<Index>(factor.divisor->at(images), 1))
                                : side_of(images, factor.side);
      }
      sum += term;
    }
    return sum;
  }

  [[nodiscard]] std::string text() const {
    std::string sum;
    for (const auto& [product, coefficient] : terms_) {
      std::string term = coefficient == 1 && !product.empty() ? "" : std::to_string(coefficient);
      for (const Factor& factor : product) term.append(term.empty() ? "" : "*").append(factor.text);
      sum.append(sum.empty() ? "" : " + ").append(term);
    }
    return sum.empty() ? "0" : sum;
  }

  bool operator==(const SizeExpression& other) const { return terms_ == other.terms_; }

  friend SizeExpression operator+(SizeExpression a, const SizeExpression& b) {
    for (const auto& [product, coefficient] : b.terms_) a.add(product, coefficient);
    return a;
  }
  friend SizeExpression operator-(const SizeExpression& a, const SizeExpression& b) {
    return a + b * -1;
  }
  friend SizeExpression operator*(const SizeExpression& a, const SizeExpression& b) {
    SizeExpression result;
    for (const auto& [left, first] : a.terms_) {
      for (const auto& [right, second] : b.terms_) {
        Product both;
        std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(both));
        result.add(both, first * second);
      }
    }
    return result;
  }
  /// Rounds down.
  friend SizeExpression operator/(const SizeExpression& a, const SizeExpression& b) {
    if (const std::optional<Index> divisor = b.constant()) return a.divided_by(*divisor);
    if (a == b) return 1;
    if (b.terms_.size() > 1) return quotient(a, b);
    const auto& [common, divisor] = *b.terms_.begin();
    SizeExpression cancelled;
    for (const auto& [product, coefficient] : a.terms_) {
      Product rest;
      std::set_difference(product.begin(), product.end(), common.begin(), common.end(),
                          std::back_inserter(rest));
      if (rest.size() + common.size() != product.size()) return quotient(a, b);
      cancelled.add(rest, coefficient);
    }
    return cancelled.divided_by(divisor);
  }

 private:
  static Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }

  static SizeExpression of(Factor factor) {
    SizeExpression result;
    result.add({std::move(factor)}, 1);
    return result;
  }

  static SizeExpression quotient(const SizeExpression& a, const SizeExpression& b) {
    return of({.text = detail::text("floor((", a.text(), ")/(", b.text(), "))"),
               .dividend = std::make_shared<SizeExpression>(a),
               .divisor = std::make_shared<SizeExpression>(b)});
  }

  void add(const Product& product, Index coefficient) {
    terms_[product] += coefficient;
    if (terms_[product] == 0) terms_.erase(product);
  }

  /// Multiples of the divisor leave the quotient, so what stays inside is never negative.
  [[nodiscard]] SizeExpression divided_by(Index divisor) const {
    require(divisor > 0, "a length cannot be divided by ", divisor);
    SizeExpression whole;
    SizeExpression rest;
    Index common = divisor;
    for (const auto& [product, coefficient] : terms_) {
      const Index times = floor_div(coefficient, divisor);
      whole.add(product, times);
      rest.add(product, coefficient - times * divisor);
      if (!product.empty()) common = std::gcd(common, coefficient);
    }
    if (rest.constant()) return whole;
    SizeExpression reduced;
    for (const auto& [product, coefficient] : rest.terms_) {
      reduced.add(product, coefficient / common);
    }
    divisor /= common;
    // floor((floor(a / b) + c) / d) is floor((a + b c) / (b d)).
    for (const auto& [product, coefficient] : reduced.terms_) {
      if (coefficient != 1 || product.size() != 1 || !product[0].dividend) continue;
      const Factor& inner = product[0];
      if (const std::optional<Index> first = inner.divisor->constant()) {
        const SizeExpression joined = *inner.dividend + (reduced - of(inner)) * *first;
        return whole + joined.divided_by(*first * divisor);
      }
    }
    return whole + quotient(reduced, divisor);
  }

  Terms terms_;
};

}  // namespace encoding::detail::onnx
