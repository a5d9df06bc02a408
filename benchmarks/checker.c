/* The obvious checker: libm's float function, its double function as the reference, and the ULP error.
 * Usage: checker FUNCTION SHARE FIRST...
 * It takes one in SHARE of the 2^23 bit patterns from each FIRST, in runs of 4,096, and prints the CPU
 * nanoseconds for an input, with and without judging. Without arguments it lists its functions. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BINADE = 1 << 23, RUN = 4096 };

/* libm has none. Reflection, recurrence, and then the asymptotic series. */
static double psi(double x) {
  if (x <= 0) return x == floor(x) ? NAN : psi(1 - x) - M_PI / tan(M_PI * (x - rint(x)));
  double sum = 0;
  for (; x < 10; ++x) sum -= 1 / x;
  double z = 1 / (x * x);
  return sum + log(x) - 0.5 / x - z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z / 132))));
}

#define IN_LIBM(X)                                                                                      \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(ceil) X(cos) X(cosh) X(erf) X(erfc) X(exp) X(exp2) \
  X(expm1) X(floor) X(lgamma) X(log) X(log10) X(log1p) X(log2) X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(trunc)

#define WRITTEN_OUT(X)                                                       \
  X(abs, fabs(x))                                                            \
  X(angle_v2, isnan(x) ? x : x < 0 ? M_PI : 0)                               \
  X(cast, x)                                                                 \
  X(digamma, psi(x))                                                         \
  X(frac, x - trunc(x))                                                      \
  X(is_finite, isfinite(x) != 0)                                             \
  X(is_inf, isinf(x) != 0)                                                   \
  X(is_neg_inf, x == -INFINITY)                                              \
  X(is_pos_inf, x == INFINITY)                                               \
  X(logical_not, x == 0)                                                     \
  X(nan_to_num, isnan(x) ? 0 : isinf(x) ? copysign(65504, x) : x)            \
  X(neg, -x)                                                                 \
  X(real, x)                                                                 \
  X(reciprocal, 1 / x)                                                       \
  X(round, rint(x))                                                          \
  X(round_decimals, rint(x * 100.) / 100)                                    \
  X(rsqrt, 1 / sqrt(x))                                                      \
  X(sign, (x > 0) - (x < 0))                                                 \
  X(signbit, signbit(x) != 0)                                                \
  X(sinc, x == 0 ? 1 : sin(M_PI * (x - 2 * rint(x / 2))) / (M_PI * x))       \
  X(square, x * x)

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Each function gets its own copy of these loops, so every call is a direct one. */
#define LOOPS(name, tested, reference)                                          \
  static void name##_alone(uint32_t first) {                                    \
    for (uint32_t index = 0; index < RUN; ++index) {                            \
      float x = as_float(first + index);                                        \
      sink = tested;                                                            \
    }                                                                           \
  }                                                                             \
  static void name##_judged(uint32_t first) {                                   \
    double largest = worst;                                                     \
    for (uint32_t index = 0; index < RUN; ++index) {                            \
      float x = as_float(first + index), got = tested;                          \
      double error = ulp_error(got, reference);                                 \
      if (error > largest) largest = error;                                     \
    }                                                                           \
    worst = largest;                                                            \
  }

static volatile float sink;
static double worst;

static inline float as_float(uint32_t bits) {
  union { uint32_t bits; float value; } both = {bits};
  return both.value;
}

/* Where float32 cannot hold the reference, the result is not checked at all. */
static inline double ulp_error(float got, double reference) {
  if (!isfinite((float)reference)) return 0;
  int exponent;
  frexp(reference, &exponent);
  return ldexp(fabs(got - reference), 24 - (exponent > -125 ? exponent : -125));
}

#define LIBM_LOOPS(name) LOOPS(name, name##f(x), name(x))
#define WRITTEN_LOOPS(name, value)                                \
  static inline double name##_double(double x) { return value; } \
  LOOPS(name, value, name##_double(x))
IN_LIBM(LIBM_LOOPS)
WRITTEN_OUT(WRITTEN_LOOPS)

#define ROW(name, ...) {#name, name##_alone, name##_judged},
static const struct {
  const char *name;
  void (*alone)(uint32_t), (*judged)(uint32_t);
} FUNCTIONS[] = {IN_LIBM(ROW) WRITTEN_OUT(ROW)};

static double sweep(void (*loop)(uint32_t), uint32_t first, uint32_t share) {
  double started = now();
  for (uint32_t run = share / 2 * RUN; run < BINADE; run += share * RUN) loop(first + run);
  return (now() - started) * share / BINADE;
}

int main(int argc, char **argv) {
  for (size_t k = 0; k < sizeof FUNCTIONS / sizeof *FUNCTIONS; ++k) {
    if (argc == 1) puts(FUNCTIONS[k].name);
    if (argc < 4 || strcmp(argv[1], FUNCTIONS[k].name)) continue;
    double whole = 0, arithmetic = 0;
    for (int place = 3; place < argc; ++place) {
      uint32_t first = strtoul(argv[place], NULL, 10), share = strtoul(argv[2], NULL, 10);
      whole += sweep(FUNCTIONS[k].judged, first, share);
      arithmetic += sweep(FUNCTIONS[k].alone, first, share);
    }
    printf("%f %f %f\n", whole / (argc - 3), arithmetic / (argc - 3), worst);
    return 0;
  }
  return argc == 1 ? 0 : 2;
}
