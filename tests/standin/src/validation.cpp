// Stage-1 checks. They follow the vendor's source, also where it deviates from the vendor's pages.
#include <cstdlib>

#include "call.h"

namespace standin {
namespace {

bool before_cann_9() { return atoi(setting("version").c_str()) < 9; }

bool one_of(Dtype dtype, std::initializer_list<Dtype> list) {
    for (Dtype listed : list)
        if (dtype == listed) return true;
    return false;
}

bool is_listed_float(Dtype dtype) {
    return one_of(dtype, {F16, F32, F64}) || (dtype == BF16 && card().is_new());
}
bool is_listed_integer(Dtype dtype) { return one_of(dtype, {I8, U8, I16, I32, I64, BOOL}); }
bool can_cast(Dtype from, Dtype to) {
    return info(from).kind <= info(to).kind && info(to).kind != Kind::Unknown;
}

Status invalid(const Call &call, const std::string &why) {
    return fail(PARAM_INVALID, call.api + (": " + why));
}
Status unbuildable(const Call &call, const std::string &why) {
    return fail(INNER_NULLPTR, call.api + (": " + why));
}

Status bad_dtype(const Call &call, const std::string &argument, Dtype dtype) {
    return invalid(call, argument + " cannot be " + info(dtype).name);
}

Status check_cast(const Call &call, Dtype from, Dtype to) {
    bool to_complex32 = call.line == Line::Ascend950 && (from == F16 || (from == C64 && !before_cann_9()));
    if (info(to).kind != Kind::Unknown && (to != C32 || to_complex32)) return OK;
    return unbuildable(call, std::string("no cast from ") + info(from).name + " to " + info(to).name);
}

Status check_kernel_package(const Call &call) {
    if (!getenv("ASCEND_OPP_PATH"))
        return unbuildable(call, "no kernel package, as ASCEND_OPP_PATH is unset");
    return enabled("no_kernels") ? unbuildable(call, "the kernel package is not installed") : OK;
}

// What building the graph of any non-empty call needs.
Status check_graph(const Call &call) {
    const Tensor &self = call.input;
    if (!self.is_contiguous() && (self.lowest() < 0 || self.highest() >= count(self.storage)))
        return unbuildable(call, "the view of self leaves its storage");
    return check_kernel_package(call);
}

Status check_unary(const Call &call) {
    Dtype self = call.input.dtype, out = call.output.dtype;
    bool listed = is_listed_float(self) || is_listed_integer(self);
    if (call.op == Op::Expm1) {
        bool integers = !(call.line == Line::Ascend950 && before_cann_9());
        listed = (is_listed_float(self) && self != F64) || (integers && one_of(self, {I64, BOOL}));
    }
    if (!listed) return bad_dtype(call, "self", self);
    // In-place forms need no list of their own: an integer selfRef fails here as out.
    if (call.op == Op::Log1p ? !is_listed_float(out) : !can_cast(F32, out))
        return bad_dtype(call, "out", out);
    if (call.input.shape != call.output.shape) return invalid(call, "self and out differ in shape");
    if (call.input.rank() > 8) return invalid(call, "the rank is above 8");
    if (call.is_empty()) return OK;
    if (Status status = check_graph(call)) return status;
    return check_cast(call, compute_dtype(call), out);
}

Dims reduced_shape(const Call &call) {
    if (call.op == Op::Prod || call.input.rank() == 0) return {};
    Dims shape = call.input.shape;
    int64_t axis = call.dim < 0 ? call.dim + call.input.rank() : call.dim;
    if (call.keep_dim)
        shape[axis] = 1;
    else
        shape.erase(shape.begin() + axis);
    return shape;
}

Status check_prod(const Call &call) {
    const Tensor &self = call.input, &out = call.output;
    if (!is_listed_float(self.dtype) && !is_listed_integer(self.dtype) && !one_of(self.dtype, {C64, C128}))
        return bad_dtype(call, "self", self.dtype);
    if (out.dtype != call.dtype) return invalid(call, "dtype differs from that of out");
    if (self.rank() > 8 || out.rank() > 8) return invalid(call, "the rank is above 8");
    int64_t lowest_dim = self.rank() ? -self.rank() : before_cann_9() ? 0 : -1;
    if (call.dim < lowest_dim || call.dim >= std::max<int64_t>(self.rank(), 1))
        return invalid(call, "dim is out of range");
    if (self.size() == 0) {
        if (out.size() == 0) return OK;
        bool fillable = info(out.dtype).kind == Kind::Float || is_listed_integer(out.dtype);
        return fillable ? check_kernel_package(call) : bad_dtype(call, "out", out.dtype);
    }
    if (Status status = check_cast(call, self.dtype, call.dtype)) return status;
    Dims reduced = reduced_shape(call);
    if (out.shape != reduced && !(out.size() == 1 && count(reduced) == 1))
        return invalid(call, "out does not have the reduced shape");
    return check_graph(call);
}

bool tiling_accepts(int64_t size, int64_t before, int64_t after) {
    int64_t low = std::min(before, after), high = std::max(before, after);
    if (low == 0 || high <= 0) return true;  // Even a pad above the size passes opposite a zero.
    return high <= size + std::min<int64_t>(low, 0);
}

Status check_pad(const Call &call) {
    const Tensor &self = call.input, &out = call.output;
    int64_t axes = call.op == Op::Pad2d ? 2 : 3, rank = self.rank();
    if (!one_of(self.dtype, {F16, BF16, F32, I8, I32})) return bad_dtype(call, "self", self.dtype);
    if (out.dtype != self.dtype) return bad_dtype(call, "out", out.dtype);
    if (self.has_private_format()) return invalid(call, "self has a private format");
    if (self.format != out.format) return invalid(call, "self and out differ in format");
    if (rank != axes + 1 && rank != axes + 2) return invalid(call, "self has the wrong rank");
    if (int64_t(call.pads.size()) != 2 * axes) return invalid(call, "padding has the wrong length");
    Dims padded = self.shape;
    for (int i = 0; i < axes; ++i) padded[rank - 1 - i] += call.pads[2 * i] + call.pads[2 * i + 1];
    if (out.shape != padded) return invalid(call, "out does not have the padded shape");
    if (call.is_empty()) {
        bool only_batch = rank == axes + 2 && count(Dims(self.shape.begin() + 1, self.shape.end())) > 0;
        return only_batch ? OK : invalid(call, "only the batch dim may be empty");
    }
    if (Status status = check_graph(call)) return status;
    if (call.line != Line::A2 && call.line != Line::A3)
        return unbuildable(call, "no kernel for " + card().soc);
    for (int i = 0; i < axes; ++i)
        if (!tiling_accepts(self.shape[rank - 1 - i], call.pads[2 * i], call.pads[2 * i + 1]))
            return unbuildable(call, "tiling refuses the padding");
    constexpr int64_t BUFFER_BYTES = 196352;
    if (self.shape.back() >= BUFFER_BYTES / 2 / int64_t(info(self.dtype).size))
        return unbuildable(call, "tiling refuses so long a last dim");
    return OK;
}

Status check_copy(const Call &call) {
    if (call.input.size() != call.output.size()) return invalid(call, "the stand-in does not broadcast");
    return call.is_empty() ? OK : check_graph(call);
}

}  // namespace

Status validate(const Call &call) {
    if (call.op == Op::Copy) return check_copy(call);
    return call.is_pad() ? check_pad(call) : call.is_prod() ? check_prod(call) : check_unary(call);
}

Dtype compute_dtype(const Call &call) {
    Dtype self = call.input.dtype;
    if (call.is_prod()) {
        if (self == F16 && call.dtype == F16) return F32;
        if (call.line == Line::Ascend950)
            return call.dtype == F32 && one_of(self, {F16, BF16}) ? self : call.dtype;
        return call.dtype == BOOL ? F32 : call.dtype;
    }
    if (info(self).kind != Kind::Float) return call.op == Op::Log1p ? call.output.dtype : F32;
    return call.op == Op::Exp2 && self == BF16 ? F32 : self;
}

}  // namespace standin
