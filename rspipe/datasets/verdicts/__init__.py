"""What a user knows of turbines, from an inventory, labels or a training set, as pictures to fine-tune on."""
