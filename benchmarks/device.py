"""Large models on a torch device. Needs only torch and arraybandits.

python benchmarks/device.py --device cuda
"""

from functools import partial

import numpy as np
import torch

import arraybandits
from harness import Case, Side, arguments, cycling, report
from hashed import hashed_rows


class Bench:
    def __init__(self, device, dtype, width, n_draws):
        self.device = torch.device(device)
        self.dtype = dtype
        self.width = width
        self.n_draws = n_draws
        self.generator = torch.Generator(device).manual_seed(0)

    def normal(self, *shape):
        options = {"device": self.device, "dtype": getattr(torch, self.dtype)}
        return torch.randn(shape, generator=self.generator, **options)

    def side(self, run, calls=1):
        def finished():
            run()
            if self.device.type == "cuda":
                torch.cuda.synchronize()

        return Side(finished, calls)

    def fitted(self, waiting=0):
        """A model past its first fold, with some rows waiting beside the factor."""
        X = self.normal(self.width // 3 + waiting, self.width) / self.width**0.5
        model = arraybandits.NormalRegressor(dtype=self.dtype).fit(X[waiting:], X[waiting:, 0])
        return model.partial_fit(X[:waiting], X[:waiting, 0])

    @property
    def rows_per_fold(self):
        return max(48, int(5.5 * self.width**0.5))

    def steps(self):
        model = self.fitted()
        rows = [
            (x[None], x[:1]) for x in self.normal(self.rows_per_fold, self.width) / self.width**0.5
        ]
        precision, moment = model.cov_inv_, self.normal(self.width, 1)

        def plain(x, y):
            precision.addr_(x[0], x[0])
            lower = torch.linalg.cholesky(precision)
            white = torch.linalg.solve_triangular(lower, moment.add_(x.T * y), upper=False)
            noisy = white + self.normal(self.width, 1)
            return x @ torch.linalg.solve_triangular(lower.T, noisy, upper=True)

        ours = cycling(lambda x, y: model.partial_fit(x, y).sample(x), rows)
        return self.side(ours, len(rows)), self.side(cycling(plain, rows))

    def weight_draws(self):
        model, noise = self.fitted(self.rows_per_fold // 2), self.normal(self.n_draws, self.width)
        upper = torch.linalg.cholesky(model.cov_inv_).T
        bare = partial(torch.linalg.solve_triangular, upper, noise.T, upper=True)
        return self.side(partial(model.sample_coef, self.n_draws)), self.side(bare)

    def dense_draws(self):
        X = self.normal(4 * self.n_draws, self.width)
        ours, host = self.fitted(), self.fitted().to("numpy")
        on_host = partial(host.sample, X.numpy(force=True), self.n_draws)
        return self.side(partial(ours.sample, X, self.n_draws)), Side(on_host)

    def sparse_draws(self):
        X, y = hashed_rows("one-hot", 50 * self.n_draws)
        model = partial(arraybandits.NormalRegressor, sparse=True, dtype=self.dtype)
        ours, host = model().to(self.device).fit(X, y.tolist()), model().fit(X, y)
        asked = X[: 4 * self.n_draws]
        coo = asked.tocoo()
        options = {"device": self.device, "check_invariants": True}
        tensor = torch.sparse_coo_tensor(np.array(coo.coords), coo.data, coo.shape, **options)
        on_device = partial(ours.sample, tensor.to_sparse_csr(), self.n_draws)
        return self.side(on_device), Side(partial(host.sample, asked, self.n_draws))


def main(options):
    gpu = options.device != "cpu"
    width, n_draws = (512, 32) if options.smoke else (32_768, 1024) if gpu else (4096, 1024)
    for dtype in ("float64", "float32"):
        bench = Bench(options.device, dtype, width, n_draws)
        draws = f"{n_draws:,} draws of {4 * n_draws:,} rows"
        rows = [
            (f"One-row step, {width:,} features, beside refactoring", bench.steps, 20),
            (f"{n_draws:,} weight draws, beside the bare solve", bench.weight_draws, 1 / 1.25),
            (f"{draws}, dense, beside NumPy", bench.dense_draws, 20),
            (f"{draws}, sparse, beside NumPy", bench.sparse_draws, 20),
        ]
        cases = [Case(name, build, target if gpu else None, True) for name, build, target in rows]
        report(cases, options, ours=f"{options.device}, {dtype}", other="Other")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--device", default="cuda")
    main(parser.parse_args())
