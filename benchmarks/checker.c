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

#define DEFINE(name, value)                             \
  static float name##_float(float x) { return value; } \
  static double name##_double(double x) { return value; }
WRITTEN_OUT(DEFINE)

#define LIBM_ROW(name) {#name, name##f, name},
#define WRITTEN_ROW(name, value) {#name, name##_float, name##_double},
static const struct {
  const char *name;
  float (*tested)(float);
  double (*reference)(double);
} FUNCTIONS[] = {IN_LIBM(LIBM_ROW) WRITTEN_OUT(WRITTEN_ROW)};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double ulp_error(float got, double reference) {
  if (isnan(reference)) return isnan(got) ? 0 : INFINITY;
  if (isinf((float)reference)) return got == (float)reference ? 0 : INFINITY;
  int exponent;
  if (fabs(frexp(reference, &exponent)) == 0.5) --exponent;
  if (exponent < -125 || reference == 0) exponent = -125;
  return fabs(ldexp(got - reference, 24 - exponent));
}

static double sweep(float (*tested)(float), double (*reference)(double), uint32_t first, uint32_t share,
                    double *worst) {
  double started = now(), sum = 0;
  for (uint32_t run = share / 2 * RUN; run < BINADE; run += share * RUN) {
    for (uint32_t index = 0; index < RUN; ++index) {
      uint32_t bits = first + run + index;
      float x;
      memcpy(&x, &bits, sizeof x);
      volatile float got = tested(x);
      if (!reference) continue;
      double error = ulp_error(got, reference(x));
      sum += error;
      if (error > *worst) *worst = error;
    }
  }
  if (sum < 0) abort(); /* keeps the sum from being optimised away */
  return (now() - started) * share / BINADE;
}

int main(int argc, char **argv) {
  for (size_t k = 0; k < sizeof FUNCTIONS / sizeof *FUNCTIONS; ++k) {
    if (argc == 1) puts(FUNCTIONS[k].name);
    if (argc < 4 || strcmp(argv[1], FUNCTIONS[k].name)) continue;
    double worst = 0, whole = 0, arithmetic = 0;
    for (int place = 3; place < argc; ++place) {
      uint32_t first = strtoul(argv[place], NULL, 10), share = strtoul(argv[2], NULL, 10);
      whole += sweep(FUNCTIONS[k].tested, FUNCTIONS[k].reference, first, share, &worst);
      arithmetic += sweep(FUNCTIONS[k].tested, NULL, first, share, &worst);
    }
    printf("%f %f %f\n", whole / (argc - 3), arithmetic / (argc - 3), worst);
    return 0;
  }
  return argc == 1 ? 0 : 2;
}
