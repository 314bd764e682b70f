"""Off-policy estimates on the Open Bandit sample, beside those of the obp package.

    python benchmarks/open_bandit.py FOLDER

The folder holds obd_sample.csv.gz, from the Open Bandit Dataset (Saito, Aihara, Matsutani and
Narita 2020, arXiv:2008.07146). The uniform policy's logs judge the Thompson sampling policy, whose
chances are taken as its shares of items in each position, and whose own logs give the truth.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from obp import ope

import arraybandits

PEERS = {
    "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
    "ips": ope.InverseProbabilityWeighting(),
    "dr": ope.DoublyRobust(),
}

if __name__ == "__main__":
    logs = pd.read_csv(Path(sys.argv[1]) / "obd_sample.csv.gz")
    print("| Campaign | Method | Value | 95% interval | Difference from obp | On-policy rate |")
    print("|---|---|--:|--:|--:|--:|")
    for campaign, rows in logs.groupby("campaign"):
        uniform, thompson = rows[rows.policy == "random"], rows[rows.policy == "bts"]
        items = range(rows.item_id.max() + 1)
        shares = pd.crosstab(thompson.position, thompson.item_id, normalize="index")
        target = shares.reindex(columns=items, fill_value=0).loc[uniform.position].to_numpy()
        model = arraybandits.EmpiricalBayesDirichletClassifier({0: 1, 1: 1})
        rates = model.fit(thompson[["item_id"]], thompson.click).predict_proba(np.c_[items])[:, 1]
        predictions = np.tile(rates, (len(uniform), 1))
        actions, clicks, chances = (
            uniform[c].to_numpy() for c in ("item_id", "click", "propensity_score")
        )
        for method, peer in PEERS.items():
            extra = {"predictions": predictions} if method == "dr" else {}
            value, (low, high), _ = arraybandits.off_policy_value(
                actions, clicks, chances, target, method=method, **extra
            )
            theirs = peer.estimate_policy_value(
                reward=clicks,
                action=actions,
                pscore=chances,
                action_dist=target[:, :, None],
                estimated_rewards_by_reg_model=predictions[:, :, None],
            )
            cells = f"{value:.3%}", f"{low:.3%} to {high:.3%}", f"{abs(value - theirs):.0e}"
            print(
                f"| {campaign} | {method} |", " | ".join(cells), f"| {thompson.click.mean():.3%} |"
            )
