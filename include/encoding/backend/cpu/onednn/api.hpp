#pragma once

// Owning handles over oneDNN's C API, alike for versions 2 and 3. Its C++ header crashes nvcc.

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "encoding/core/element.hpp"
#include "encoding/core/error.hpp"
#include "encoding/tensor/storage.hpp"

namespace encoding::detail::onednn {

[[noreturn]] ENCODING_COLD inline void fail(dnnl_status_t status, const char* action) {
  const std::string message = text("oneDNN could not ", action, ": ", dnnl_status2str(status));
  if (status == dnnl_out_of_memory) throw OutOfMemory(message);
  throw Error(message);
}

inline void check(dnnl_status_t status, const char* action) {
  if (status != dnnl_success) fail(status, action);
}

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};
using Engine = std::unique_ptr<dnnl_engine, Destroyer<dnnl_engine_destroy>>;
using Stream = std::unique_ptr<dnnl_stream, Destroyer<dnnl_stream_destroy>>;
using Memory = std::unique_ptr<dnnl_memory, Destroyer<dnnl_memory_destroy>>;
using Attributes = std::unique_ptr<dnnl_primitive_attr, Destroyer<dnnl_primitive_attr_destroy>>;
using PostOps = std::unique_ptr<dnnl_post_ops, Destroyer<dnnl_post_ops_destroy>>;
using Description = std::unique_ptr<dnnl_primitive_desc, Destroyer<dnnl_primitive_desc_destroy>>;

/// Calls `create(&handle, arguments...)` and owns the handle.
template <class Owner, class Create, class... Arguments>
Owner make(const char* action, Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(create(&handle, arguments...), action);
  return Owner(handle);
}

using Dims = std::vector<dnnl_dim_t>;

inline dnnl_data_type_t data_type(ElementType type) {
  return type == ElementType::bfloat16 ? dnnl_bf16 : dnnl_f32;
}

/// A memory descriptor: dimensions, element type and their order in memory.
class Layout {
 public:
  Layout() = default;
#if DNNL_VERSION_MAJOR >= 3
  using Handle = const_dnnl_memory_desc_t;
  Layout(const Dims& dims, dnnl_data_type_t type, dnnl_format_tag_t order)
      : handle_(make<Owner>("describe a tensor", dnnl_memory_desc_create_with_tag,
                            static_cast<int>(dims.size()), dims.data(), type, order)) {}
  explicit Layout(Handle other)
      : handle_(make<Owner>("copy a layout", dnnl_memory_desc_clone, other)) {}
#else
  using Handle = const dnnl_memory_desc_t*;
  Layout(const Dims& dims, dnnl_data_type_t type, dnnl_format_tag_t order) {
    dnnl_memory_desc_t description;
    check(dnnl_memory_desc_init_by_tag(&description, static_cast<int>(dims.size()), dims.data(),
                                       type, order),
          "describe a tensor");
    *this = Layout(&description);
  }
  explicit Layout(Handle other) : handle_(std::make_shared<dnnl_memory_desc_t>(*other)) {}
#endif

  [[nodiscard]] Handle get() const { return handle_.get(); }
  [[nodiscard]] std::size_t bytes() const { return dnnl_memory_desc_get_size(get()); }
  friend bool operator==(const Layout& a, const Layout& b) {
    return a.handle_ && b.handle_ && dnnl_memory_desc_equal(a.get(), b.get()) != 0;
  }

 private:
#if DNNL_VERSION_MAJOR >= 3
  using Owner = std::unique_ptr<dnnl_memory_desc, Destroyer<dnnl_memory_desc_destroy>>;
#endif
  std::shared_ptr<std::remove_pointer_t<Handle>> handle_;
};

/// What a primitive does with its result: add it to the old contents, then apply a leaky ReLU.
inline Attributes attributes(bool accumulate = false, float slope = 1) {
  auto result = make<Attributes>("create attributes", dnnl_primitive_attr_create);
  // Otherwise ONEDNN_DEFAULT_FPMATH_MODE could turn fp32 products into bf16 ones.
  check(dnnl_primitive_attr_set_fpmath_mode(result.get(), dnnl_fpmath_mode_strict),
        "ask for strict arithmetic");
  // In this mode oneDNN takes its scratch memory from us, and so from the caching allocator.
  check(dnnl_primitive_attr_set_scratchpad_mode(result.get(), dnnl_scratchpad_mode_user),
        "set the scratchpad mode");
  const auto steps = make<PostOps>("create post-ops", dnnl_post_ops_create);
#if DNNL_VERSION_MAJOR >= 3
  if (accumulate) check(dnnl_post_ops_append_sum(steps.get(), 1, 0, dnnl_data_type_undef), "add");
  if (slope != 1) {
    check(dnnl_post_ops_append_eltwise(steps.get(), dnnl_eltwise_relu, slope, 0), "activate");
  }
#else
  if (accumulate) check(dnnl_post_ops_append_sum(steps.get(), 1), "add");
  if (slope != 1) {
    check(dnnl_post_ops_append_eltwise(steps.get(), 1, dnnl_eltwise_relu, slope, 0), "activate");
  }
#endif
  check(dnnl_primitive_attr_set_post_ops(result.get(), steps.get()), "set post-ops");
  return result;
}

/// A oneDNN primitive: an operation compiled for fixed shapes.
class Primitive {
 public:
  explicit Primitive(Description description)
      : description_(std::move(description)),
        handle_(make<Owner>("compile a primitive", dnnl_primitive_create, description_.get())) {}

  [[nodiscard]] const_dnnl_primitive_t get() const { return handle_.get(); }
  [[nodiscard]] Layout::Handle layout_of(int argument) const {
    return dnnl_primitive_desc_query_md(description_.get(), dnnl_query_exec_arg_md, argument);
  }
  [[nodiscard]] std::string implementation() const {
    const char* name = nullptr;
    check(dnnl_primitive_desc_query(description_.get(), dnnl_query_impl_info_str, 0,
                                    static_cast<void*>(&name)),
          "name an implementation");
    return name;
  }

 private:
  using Owner = std::unique_ptr<dnnl_primitive, Destroyer<dnnl_primitive_destroy>>;
  Description description_;
  Owner handle_;
};

/// With another runtime oneDNN would ignore our count of threads, or run on one.
inline void require_openmp_runtime(unsigned runtime) {
  require(runtime == DNNL_RUNTIME_OMP, "the oneDNN library in use was built for the runtime '",
          dnnl_runtime2str(runtime),
          "', not for OpenMP; set DNNL_ROOT to one that was, such as conda-forge's "
          "'onednn=*=omp*', and build again");
}

/// The engine that one rank's primitives run on.
class Runner {
 public:
  struct Argument {
    int role;
    const void* data;  // left out if null
  };

  explicit Runner(std::shared_ptr<CachingAllocator> allocator)
      : allocator_(std::move(allocator)), engine_(make_engine()) {}

  [[nodiscard]] dnnl_engine_t engine() const { return engine_.get(); }
  [[nodiscard]] std::unique_ptr<Storage> buffer(std::size_t bytes) const {
    return std::make_unique<Storage>(allocator_, bytes);
  }

  /// Several threads may call it at once, so each call has its own stream and scratch memory.
  void run(const Primitive& primitive, std::initializer_list<Argument> arguments) const {
    std::vector<Memory> owned;
    // nvcc 13.0 crashes on a vector of an unnamed struct, which dnnl_exec_arg_t is.
    const auto bound = std::make_unique<dnnl_exec_arg_t[]>(arguments.size() + 1);
    const auto bind = [&](const Argument& argument) {
      if (argument.data == nullptr) return;
      owned.push_back(make<Memory>("wrap memory", dnnl_memory_create,
                                   primitive.layout_of(argument.role), engine(),
                                   const_cast<void*>(argument.data)));
      bound[owned.size() - 1] = {argument.role, owned.back().get()};
    };
    for (const Argument& argument : arguments) bind(argument);
    const auto scratch =
        buffer(dnnl_memory_desc_get_size(primitive.layout_of(DNNL_ARG_SCRATCHPAD)));
    bind({DNNL_ARG_SCRATCHPAD, scratch->data()});
    const auto stream = make<Stream>("create a stream", dnnl_stream_create, engine(),
                                     static_cast<unsigned>(dnnl_stream_default_flags));
    check(dnnl_primitive_execute(primitive.get(), stream.get(), static_cast<int>(owned.size()),
                                 bound.get()),
          "run a primitive");
    check(dnnl_stream_wait(stream.get()), "finish a primitive");
  }

  /// A copy from one layout to another.
  [[nodiscard]] Primitive reorder(const Layout& from, const Layout& to, bool accumulate) const {
    return Primitive(make<Description>("plan a reorder", dnnl_reorder_primitive_desc_create,
                                       from.get(), engine(), to.get(), engine(),
                                       attributes(accumulate).get()));
  }

 private:
  static Engine make_engine() {
    require_openmp_runtime(dnnl_version()->cpu_runtime);
    return make<Engine>("create an engine", dnnl_engine_create, dnnl_cpu, std::size_t{0});
  }

  std::shared_ptr<CachingAllocator> allocator_;
  Engine engine_;
};

}  // namespace encoding::detail::onednn
