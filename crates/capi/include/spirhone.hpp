// spirhone::Optimizer, which takes the place of spvtools::Optimizer. Header-only, C++17.
#ifndef SPIRHONE_HPP
#define SPIRHONE_HPP

#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "spirhone.h"

// A program may use both libraries, so these come from SPIRV-Tools wherever its header can be found.
#if __has_include(<spirv-tools/libspirv.h>)
#include <spirv-tools/libspirv.h>
#else
enum spv_target_env {
    SPV_ENV_UNIVERSAL_1_0, SPV_ENV_VULKAN_1_0, SPV_ENV_UNIVERSAL_1_1, SPV_ENV_OPENCL_2_1, SPV_ENV_OPENCL_2_2,
    SPV_ENV_OPENGL_4_0, SPV_ENV_OPENGL_4_1, SPV_ENV_OPENGL_4_2, SPV_ENV_OPENGL_4_3, SPV_ENV_OPENGL_4_5,
    SPV_ENV_UNIVERSAL_1_2, SPV_ENV_OPENCL_1_2, SPV_ENV_OPENCL_EMBEDDED_1_2, SPV_ENV_OPENCL_2_0,
    SPV_ENV_OPENCL_EMBEDDED_2_0, SPV_ENV_OPENCL_EMBEDDED_2_1, SPV_ENV_OPENCL_EMBEDDED_2_2, SPV_ENV_UNIVERSAL_1_3,
    SPV_ENV_VULKAN_1_1, SPV_ENV_WEBGPU_0, SPV_ENV_UNIVERSAL_1_4, SPV_ENV_VULKAN_1_1_SPIRV_1_4,
    SPV_ENV_UNIVERSAL_1_5, SPV_ENV_VULKAN_1_2, SPV_ENV_UNIVERSAL_1_6, SPV_ENV_VULKAN_1_3, SPV_ENV_VULKAN_1_4,
};
enum spv_message_level_t {
    SPV_MSG_FATAL, SPV_MSG_INTERNAL_ERROR, SPV_MSG_ERROR, SPV_MSG_WARNING, SPV_MSG_INFO, SPV_MSG_DEBUG,
};
struct spv_position_t {
    size_t line, column, index;
};
#endif

namespace spirhone {

// The position's index is the offset, in words, of the instruction at fault.
using MessageConsumer = std::function<void(spv_message_level_t level, const char* source,
                                           const spv_position_t& position, const char* message)>;

class OptimizerOptions {
  public:
    void set_run_validator(bool run) { run_validator_ = run; }
    void set_preserve_bindings(bool preserve) { preserve_bindings_ = preserve; }
    void set_preserve_spec_constants(bool preserve) { preserve_spec_constants_ = preserve; }
    void set_max_id_bound(uint32_t bound) { max_id_bound_ = bound; }

  private:
    friend class Optimizer;
    bool run_validator_ = true;
    bool preserve_bindings_ = false;
    bool preserve_spec_constants_ = false;
    uint32_t max_id_bound_ = 0;
};

// Use one on one thread at a time. It may run any number of modules, and is faster when reused.
class Optimizer {
  public:
    explicit Optimizer(spv_target_env env) : env_(env) {}

    void SetTargetEnv(spv_target_env env) { env_ = env; }
    void SetMessageConsumer(MessageConsumer consumer) { consumer_ = std::move(consumer); }
    const MessageConsumer& consumer() const { return consumer_; }

    Optimizer& SetValidateAfterAll(bool validate) {
        validate_after_all_ = validate;
        return *this;
    }

    Optimizer& RegisterPerformancePasses(bool preserve_interface = false) { return Add("-O", preserve_interface); }
    Optimizer& RegisterSizePasses(bool preserve_interface = false) { return Add("-Os", preserve_interface); }
    Optimizer& RegisterLegalizationPasses(bool preserve_interface = false) {
        return Add("--legalize-hlsl", preserve_interface);
    }

    // Takes any of the command line's flags. If one is wrong, the consumer is told and none is registered.
    bool RegisterPassesFromFlags(const std::vector<std::string>& flags, bool preserve_interface = false) {
        if (!Apply(flags)) return false;
        for (const std::string& flag : flags) Add(flag, preserve_interface);
        return true;
    }

    bool RegisterPassFromFlag(const std::string& flag, bool preserve_interface = false) {
        return RegisterPassesFromFlags({flag}, preserve_interface);
    }

    // `binary` may point into `optimized`, which a failure leaves as it was.
    bool Run(const uint32_t* binary, size_t size, std::vector<uint32_t>* optimized,
             const OptimizerOptions& options = {}) const {
        std::vector<std::string> flags{"--target-env=" + EnvName()};
        flags.insert(flags.end(), flags_.begin(), flags_.end());
        if (preserve_interface_) flags.push_back("--preserve-interface");
        if (validate_after_all_) flags.push_back("--validate-after-all");
        if (!options.run_validator_) flags.push_back("--skip-validation");
        if (options.preserve_bindings_) flags.push_back("--preserve-bindings");
        if (options.preserve_spec_constants_) flags.push_back("--preserve-spec-constants");
        if (options.max_id_bound_) flags.push_back("--max-id-bound=" + std::to_string(options.max_id_bound_));

        spirhone_module result{};
        if (!Apply(flags) || !Check(spirhone_optimize(context_.get(), {binary, size}, &result))) return false;
        optimized->assign(result.words, result.words + result.count);
        return true;
    }

  private:
    Optimizer& Add(const std::string& flag, bool preserve_interface) {
        flags_.push_back(flag);
        preserve_interface_ |= preserve_interface;
        return *this;
    }

    // By number, since older SPIRV-Tools headers lack the later names.
    std::string EnvName() const {
        static const char* const names[] = {
            "spv1.0", "vulkan1.0", "spv1.1", "opencl2.1", "opencl2.2",
            "opengl4.0", "opengl4.1", "opengl4.2", "opengl4.3", "opengl4.5",
            "spv1.2", "opencl1.2", "opencl1.2embedded", "opencl2.0",
            "opencl2.0embedded", "opencl2.1embedded", "opencl2.2embedded", "spv1.3",
            "vulkan1.1", "webgpu0", "spv1.4", "vulkan1.1spv1.4",
            "spv1.5", "vulkan1.2", "spv1.6", "vulkan1.3", "vulkan1.4",
        };
        const auto index = static_cast<size_t>(env_);
        return index < std::size(names) ? names[index] : std::to_string(index);
    }

    bool Apply(const std::vector<std::string>& flags) const {
        if (flags == applied_) return true;
        std::vector<const char*> texts;
        for (const std::string& flag : flags) texts.push_back(flag.c_str());
        if (!Check(spirhone_set_flags(context_.get(), texts.data(), texts.size()))) return false;
        applied_ = flags;
        return true;
    }

    // Passes the last call's messages on.
    bool Check(spirhone_status status) const {
        const spirhone_context* context = context_.get();
        const auto tell = [&](spv_message_level_t level, size_t word, const char* message) {
            if (consumer_ && *message) consumer_(level, "", {0, 0, word}, message);
        };
        tell(SPV_MSG_INFO, 0, spirhone_report(context));
        for (size_t index = 0; const char* warning = spirhone_warning(context, index); index++) {
            tell(SPV_MSG_WARNING, 0, warning);
        }
        const auto level = status == SPIRHONE_INTERNAL ? SPV_MSG_INTERNAL_ERROR : SPV_MSG_ERROR;
        tell(level, spirhone_error_word(context), spirhone_error(context));
        return status == SPIRHONE_OK;
    }

    using Context = std::unique_ptr<spirhone_context, void (*)(spirhone_context*)>;
    Context context_{spirhone_context_create(), spirhone_context_destroy};
    spv_target_env env_;
    MessageConsumer consumer_;
    std::vector<std::string> flags_;
    // The flags that the context has now.
    mutable std::vector<std::string> applied_;
    bool preserve_interface_ = false;
    bool validate_after_all_ = false;
};

}  // namespace spirhone

#endif  // SPIRHONE_HPP
