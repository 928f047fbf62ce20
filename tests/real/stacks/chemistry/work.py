"""Embeds a molecule, and learns a property from fingerprints."""

import pandas
import selfies
from mordred import Calculator, WienerIndex
from rdkit import Chem
from rdkit.Chem import AllChem, Descriptors, Draw
from sklearn.linear_model import Ridge

aspirin = Chem.MolFromSmiles(selfies.decoder(selfies.encoder("CC(=O)Oc1ccccc1C(=O)O")))
assert round(Descriptors.MolWt(aspirin)) == 180
solid = Chem.AddHs(aspirin)
assert AllChem.EmbedMolecule(solid, randomSeed=1) == 0
assert AllChem.MMFFOptimizeMolecule(solid, maxIters=2000) == 0
assert Draw.MolToImage(aspirin).size == (300, 300)
molecules = [Chem.MolFromSmiles("C" * n + end) for n in range(1, 6) for end in "CON"]
table = pandas.DataFrame({"logp": map(Descriptors.MolLogP, molecules)})
prints = [AllChem.GetMorganGenerator().GetCountFingerprintAsNumPy(each) for each in molecules]
assert Ridge(0.01).fit(prints, table.logp).score(prints, table.logp) > 0.8
assert Calculator(WienerIndex)(Chem.MolFromSmiles("CCCC"))["WPath"] == 10
