"""Tunes and explains boosted trees on a table that went through Parquet."""

import lightgbm
import optuna
import pandas
import shap
import xgboost
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

load_breast_cancer(as_frame=True).frame.to_parquet("table.parquet")
x = pandas.read_parquet("table.parquet")
y = x.pop("target")


def accuracy(trial):
    leaves = trial.suggest_int("leaves", 4, 16)
    model = lightgbm.LGBMClassifier(num_leaves=leaves, n_estimators=20, n_jobs=1, verbose=-1)
    return cross_val_score(model, x, y, cv=2).mean()


study = optuna.create_study(storage="sqlite:///study.db", direction="maximize")
study.optimize(accuracy, n_trials=3)
assert study.best_value > 0.9
trees = xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(x, y)
assert shap.TreeExplainer(trees).shap_values(x).shape == x.shape
