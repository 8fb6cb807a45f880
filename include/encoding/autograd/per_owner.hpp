#pragma once

// What a layer keeps between calls, held apart for each context or thread that runs the layer.

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Stands for a context or a thread. When it ends, its values leave every `PerOwner`, so that a
/// network does not keep the memory of contexts that are gone.
class CacheOwner {
 public:
  class Table {
   public:
    virtual ~Table() = default;
    virtual void erase(const CacheOwner& owner) = 0;
  };

  CacheOwner() = default;
  CacheOwner(const CacheOwner&) = delete;
  CacheOwner& operator=(const CacheOwner&) = delete;
  ENCODING_OUT_OF_LINE ~CacheOwner() {
    for (const std::weak_ptr<Table>& joined : tables_) {
      if (const std::shared_ptr<Table> table = joined.lock()) table->erase(*this);
    }
  }

  static CacheOwner& of_this_thread() {
    thread_local CacheOwner owner;
    return owner;
  }

  ENCODING_OUT_OF_LINE void join(const std::shared_ptr<Table>& table) {
    if (tables_.size() == tables_.capacity()) {
      std::erase_if(tables_, [](const std::weak_ptr<Table>& joined) { return joined.expired(); });
    }
    tables_.push_back(table);
  }

 private:
  std::vector<std::weak_ptr<Table>> tables_;
};

/// One T for each owner. Different owners may use it at the same time. A copy starts empty.
template <class T>
class PerOwner {
 public:
  PerOwner() = default;
  PerOwner(const PerOwner& /*other*/) {}
  PerOwner(PerOwner&&) noexcept = default;
  PerOwner& operator=(const PerOwner& other) {
    if (this != &other) table_ = std::make_shared<Values>();
    return *this;
  }
  PerOwner& operator=(PerOwner&&) noexcept = default;
  ~PerOwner() = default;

  /// The reference holds for as long as both this object and the owner live.
  [[nodiscard]] ENCODING_OUT_OF_LINE T& of(CacheOwner& owner) const {
    const std::scoped_lock lock(table_->mutex);
    const auto [entry, is_new] = table_->values.try_emplace(&owner);
    if (is_new) owner.join(table_);
    return entry->second;
  }

 private:
  struct Values final : CacheOwner::Table {
    std::mutex mutex;
    std::map<const CacheOwner*, T> values;

    void erase(const CacheOwner& owner) override {
      const std::scoped_lock lock(mutex);
      values.erase(&owner);
    }
  };

  std::shared_ptr<Values> table_ = std::make_shared<Values>();
};

}  // namespace encoding::detail
