"""FourierSVC in the place of SVC, with C chosen by cross-validation."""

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC

import lightkern as lk

x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
search = GridSearchCV(lk.FourierSVC(random_state=0), {"C": [1, 10]}, cv=3).fit(x, y)
model = search.best_estimator_
exact = SVC(C=model.C, gamma=model.gamma_).fit(x, y)
print(f"C = {model.C}: FourierSVC {model.score(x_test, y_test):.1%}, SVC {exact.score(x_test, y_test):.1%}")
